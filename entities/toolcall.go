package entities

import (
	"cmp"
	"slices"

	"github.com/knotrust/knotrust/entities/internal/args"
	"github.com/knotrust/knotrust/entities/internal/toolmap"
	"github.com/knotrust/knotrust/internal/model"
)

// callTool resolves a call of a server's or a host's tool.
func (b *builder) callTool(written args.Object, inputs func(action string) [][]string) error {
	m, _ := b.maps.Find(cmp.Or(b.call.Map, b.call.Server))
	if (m.Rooted || m.Rewrite && !b.call.Rewrite) && b.call.Roots == nil {
		// Such a server does not follow the agent from folder to folder.
		b.call.Roots = []string{b.workspace.Root()}
	}
	action := string(b.out.Tool.ID)
	b.out.Requests = append(make([]Request, 0, 3), Request{Action: model.Action(action), Resource: b.out.Tool, tool: b.tool})

	m, misfit, err := b.fittingMap(m, written)
	if err != nil {
		return err
	}
	tool := m.Tool(b.call.Tool)
	schema := b.schema(b.call.Schema)
	filled, err := withDefaults(written, tool, schema)
	if err != nil {
		return err
	}
	rewritten, err := b.expand(tool, filled, b.call.Rewrite && m.Rewrite)
	if err != nil {
		return err
	}
	b.doubt = cmp.Or(misfit, b.doubt)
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

// fittingMap returns the map to go by, and why the call does not fit it, if it
// does not. A call that fits only the map's namesake may still have gone to
// either server, so the effects that it has under the first map are added too.
func (b *builder) fittingMap(m toolmap.Lazy, written args.Object) (fitting toolmap.Lazy, misfit string, err error) {
	misfit = m.Misfit(b.call.Tool, written)
	if misfit == "" || m.Namesake == "" {
		return m, misfit, nil
	}
	namesake, _ := b.maps.Find(m.Namesake)
	if namesake.Misfit(b.call.Tool, written) != "" {
		return m, misfit, nil
	}
	tool := m.Tool(b.call.Tool)
	filled, err := withDefaults(written, tool, nil)
	if err != nil {
		return m, "", err
	}
	_, err = b.expand(tool, filled, false)
	if tool.Effects == nil { // only the namesake has this tool
		b.doubt = ""
	}
	return namesake, b.doubt, err
}

// withDefaults fills in what the server assumes for absent arguments.
func withDefaults(written args.Object, tool toolmap.Tool, schema *args.Schema) (args.Object, error) {
	defaults, err := tool.DefaultArguments()
	if err != nil || len(tool.Effects) == 0 && len(defaults) == 0 {
		return written, err
	}
	return written.Fill(append(schema.Defaults(), defaults...))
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
	for _, member := range arguments {
		if slices.Contains(inert, member.Name) {
			b.out.Inert = append(b.out.Inert, member.Name)
		}
	}
	if b.out.Inert != nil {
		b.out.Hashed = arguments.Without(inert...).JSON()
	}
}
