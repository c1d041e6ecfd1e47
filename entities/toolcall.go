package entities

import (
	"cmp"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/toolmap"
	"github.com/knotrust/knotrust/internal/model"
)

// callTool resolves a call of a server's or a host's tool.
func (b *builder) callTool(written args.Object, inputs func(action string) [][]string) error {
	var m toolmap.Lazy
	if load, ok := b.maps[cmp.Or(b.call.Map, b.call.Server)]; ok {
		m = load()
	}
	tool := m.Tool(b.call.Tool)
	schema := b.schema(b.call.Schema)
	defaults, err := tool.DefaultArguments()
	if err != nil {
		return err
	}
	filled := written
	if len(tool.Effects) > 0 || len(defaults) > 0 {
		filled, err = written.Fill(append(schema.Defaults(), defaults...))
		if err != nil {
			return err
		}
	}
	if m.Rewrite && !b.call.Rewrite && b.call.Roots == nil {
		// Such a server does not follow the agent from folder to folder.
		b.call.Roots = []string{b.workspace.Root()}
	}

	action := string(b.out.Tool.ID)
	b.out.Requests = make([]Request, 1, 1+len(tool.Effects))
	b.out.Requests[0] = Request{Action: model.Action(action), Resource: b.out.Tool, tool: b.tool}
	rewritten, err := b.expand(tool, filled, b.call.Rewrite && m.Rewrite)
	if err != nil {
		return err
	}
	b.out.Requests[0].Why = b.doubt
	if inputs != nil {
		b.out.Input, err = args.Convert(filled, inputs(action), schema, tool.Decimals)
		if err != nil {
			return err
		}
	}
	b.setArguments(written, rewritten, tool.Inert)
	return nil
}

// setArguments works out what is forwarded, and what is hashed.
func (b *builder) setArguments(arguments, rewritten args.Object, inert []string) {
	if len(rewritten) > 0 {
		for _, member := range rewritten {
			arguments = arguments.With(member.Name, member.Value)
		}
		b.out.Arguments = arguments.JSON()
		b.out.Hashed = b.out.Arguments
	}
	if len(inert) > 0 {
		arguments, b.out.Inert = arguments.Without(inert)
		if b.out.Inert != nil {
			b.out.Hashed = arguments.JSON()
		}
	}
}
