package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
	"github.com/knotrust/knotrust/internal/sandbox/front"
	"github.com/knotrust/knotrust/internal/sandbox/network"
	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

var available = sync.OnceValue(func() error { return cmp.Or(broker.Supported(), cell.Supported()) })

// Available says why this machine cannot contain a program, and how to mend that. It starts no program.
func Available() error { return available() }

// Process is a program in the sandbox. It ends with this process.
type Process struct {
	cell    *cell.Cell
	roster  *roster.Roster
	network *network.Network
	policy  *policy
	started time.Time

	wait   sync.Once
	status syscall.WaitStatus
	err    error
}

// Start starts a command in the sandbox. It never runs one outside.
func Start(ctx context.Context, g *gate.Gate, w Warrant, c Command) (*Process, error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	abi, err := cell.ABI()
	if err != nil {
		return nil, err
	}
	standby := c.Standby
	if standby == nil {
		standby = Prepare(c) // it starts up while the plan is made
	}
	p := &Process{started: time.Now()}
	prepared, planErr := p.prepare(ctx, g, w, c, abi)
	p.cell, err = standby.take()
	if parent != nil {
		relaxTimers()
	}
	if err = cmp.Or(err, planErr); err == nil {
		err = p.launch(prepared)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (c Command) withDefaults() (Command, error) {
	if len(c.Argv) == 0 {
		return c, errors.New("there is no command to run")
	}
	if c.Env == nil {
		c.Env = os.Environ()
	}
	var err error
	c.Dir, err = filepath.Abs(c.Dir)
	return c, err
}

// preparation is all that a sandbox needs but its cell.
type preparation struct {
	plan     cell.Plan
	zones    []broker.Zone
	moveLock string
}

func (p *Process) prepare(ctx context.Context, g *gate.Gate, w Warrant, c Command, abi int) (*preparation, error) {
	inside, err := g.Inside(ctx, w)
	if err != nil {
		return nil, err
	}
	storage, err := openStorage(inside.Rules().State, inside.Rules().Files.Main())
	if err == nil {
		err = inside.Latches().Prepare()
	}
	if err != nil {
		return nil, fmt.Errorf("making the sandbox's folders: %w", err)
	}
	if p.roster, err = roster.Open(storage.roster()); err != nil {
		return nil, err
	}
	p.policy = newPolicy(inside, w, inside.Places(), c)
	p.policy.storage = storage
	mounts, zones := p.policy.layOut(c, storage, takeLayers(storage, p.roster)).settle()
	filter, err := broker.Filter(abi)
	plan := cell.Plan{Mounts: mounts, Filter: filter, ABI: abi, Argv: c.Argv, Env: p.policy.environment(c), Dir: c.Dir}
	return &preparation{plan, zones, storage.moveLock()}, err
}

func (p *Process) launch(prepared *preparation) error {
	// The keeper comes first, so that no other sandbox ever takes it for a neighbour.
	if err := cmp.Or(p.roster.Add(roster.Keeper, uint64(p.cell.Keeper)), p.roster.Add(roster.Namespace, p.cell.Namespace)); err != nil {
		return err
	}
	handles, err := p.cell.Launch(prepared.plan)
	if err != nil {
		return err
	}
	p.network, err = network.Serve(network.Config{
		Cell: p.cell, Relay: handles.Relay, Resolver: handles.Resolver, Policy: p.policy, Roster: p.roster,
	})
	if err != nil {
		return err
	}
	return broker.Serve(broker.Config{
		Cell: p.cell, Listener: handles.Listener, Root: handles.Root, Zones: prepared.zones, ABI: prepared.plan.ABI,
		Files: networkFiles(), Policy: p.policy, Network: p.network, Roster: p.roster, MoveLock: prepared.moveLock,
	})
}

// networkFiles sends every name but the machine's own to the sandbox's resolver.
func networkFiles() map[string][]byte {
	own, _ := os.Hostname() // without one, localhost is enough
	return map[string][]byte{
		"/etc/resolv.conf": []byte("nameserver " + cell.Nameserver + "\nsearch .\n"),
		"/etc/hosts":       []byte("127.0.0.1 localhost " + own + "\n::1 localhost ip6-localhost\n"),
	}
}

// Signal signals the program itself.
func (p *Process) Signal(sent os.Signal) error {
	number, ok := sent.(syscall.Signal)
	if !ok {
		return fmt.Errorf("%v is no signal of this system", sent)
	}
	return p.cell.Signal(number)
}

// Kill ends the program, and all that it has started.
func (p *Process) Kill() { p.cell.Kill() }

// Wait waits for the program, kills what it has left running, and records the
// result. An error says that the result is not in the log.
func (p *Process) Wait() (status int, err error) {
	p.wait.Do(func() {
		var survivors bool
		p.status, survivors = p.cell.Wait()
		if survivors || p.status.Signaled() {
			p.Kill()
		}
		p.close()
		p.err = p.finish(p.status)
	})
	return front.ShellStatus(p.status), p.err
}

func (p *Process) finish(status syscall.WaitStatus) error {
	result := p.policy.report.take()
	result.Success = status == 0
	result.Duration = time.Since(p.started)
	if status != 0 {
		result.Message = fmt.Sprintf("exit status %d", front.ShellStatus(status))
	}
	return p.policy.inside.Finish(result)
}

func (p *Process) close() {
	if p.network != nil {
		p.network.Close()
	}
	if p.roster != nil { // before the cell lets go of its namespace's number
		p.roster.Close()
	}
	if p.cell != nil {
		p.cell.Close()
	}
}

func run(ctx context.Context, g *gate.Gate, w Warrant, c Command) (int, error) {
	signals := catchSignals()
	defer signals.stop()
	p, err := Start(ctx, g, w, c)
	if failure, ok := errors.AsType[cell.ExecError](err); ok {
		return c.notStarted(failure.Errno), nil
	}
	if err != nil {
		return 0, fmt.Errorf("the sandbox did not start: %w", err)
	}
	defer context.AfterFunc(ctx, p.Kill)()
	if parent == nil {
		go signals.relay(p)
		status, err := p.Wait()
		warnUnrecorded(c, err)
		return status, nil
	}
	parent.leaveProcessGroup()
	go signals.relay(p)
	return p.outlive(c), nil
}

// outlive tells the parent how the command ended, and then serves what it has left running.
func (p *Process) outlive(c Command) int {
	status, survivors := p.cell.Wait()
	if !survivors {
		if status.Signaled() { // perhaps along with the keeper
			p.Kill()
		}
		p.close()
		warnUnrecorded(c, p.finish(status))
		parent.tell(status)
		return front.ShellStatus(status)
	}
	warnUnrecorded(c, p.finish(status))
	p.policy.report.silence()
	// There is no command left to pass the signal on to.
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	defer context.AfterFunc(terminated, p.Kill)()
	parent.release(status, c.ExtraFiles)
	p.cell.WaitForAll()
	p.Kill()
	p.close()
	if result := p.policy.report.take(); len(result.Changed)+len(result.Reached)+len(result.Refused) > 0 {
		result.Success = true
		result.Duration = time.Since(p.started)
		result.Message = "what the command left running has ended"
		_ = p.policy.inside.Finish(result) // there is nobody left to tell
	}
	return front.ShellStatus(status)
}

func warnUnrecorded(c Command, err error) {
	if err != nil {
		fmt.Fprintf(c.Stderr, "knotrust: the command ran, but its result could not be recorded: %v\n", err)
	}
}
