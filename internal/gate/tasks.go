package gate

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/state"
)

// StartTask makes id the workspace's task, and ends any other. Starting the
// current task again only changes its profile.
func (g *Gate) StartTask(ctx context.Context, id, profile, by string) error {
	r, err := g.Rules(ctx)
	if err != nil {
		return err
	}
	if strings.TrimSpace(id) == "" || len(id) > judge.MaxName || !utf8.ValidString(id) {
		return errors.New("a task needs an id of up to 256 bytes, such as ISSUE-253")
	}
	if err := (Identity{Profile: profile}).Check(r.Config); err != nil {
		return err
	}
	return g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		workspace := judge.TaskKey(st, r.Files)
		var records []*audit.Record
		if current := st.Tasks[workspace].ID; current != "" && current != id {
			records = append(records, endRecord(workspace, current, by))
		}
		return append(records, startRecord(workspace, state.Task{ID: id, Profile: profile}, by)), nil
	})
}

// EndTask ends the workspace's task, with its grants and history, and returns its id.
func (g *Gate) EndTask(ctx context.Context, by string) (id string, err error) {
	err = g.store.Update(ctx, func(st *state.State) ([]*audit.Record, error) {
		dir := judge.TaskKey(st, g.opened.Files)
		id = st.Tasks[dir].ID
		if id == "" {
			return nil, errors.New("no task has been started in this workspace")
		}
		return []*audit.Record{endRecord(dir, id, by)}, nil
	})
	return id, err
}

// Task returns the workspace's task. Its ID is empty if there is none.
func (g *Gate) Task(ctx context.Context) (task state.Task, err error) {
	err = g.store.View(ctx, func(st *state.State) error {
		task = st.Tasks[judge.TaskKey(st, g.opened.Files)]
		return nil
	})
	return task, err
}

func startRecord(workspace string, task state.Task, by string) *audit.Record {
	return &audit.Record{Kind: audit.KindTask, Event: state.TaskStart, Workspace: workspace, Task: task.ID, Profile: task.Profile, By: by}
}

func endRecord(workspace, task, by string) *audit.Record {
	return &audit.Record{Kind: audit.KindTask, Event: state.TaskEnd, Workspace: workspace, Task: task, By: by}
}
