package gateway

import (
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestEachCallersServerIsConfinedToTheirOwnRoles(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	// The map hides the path from the gate, so only the sandbox stands in the way.
	w.Configure(fmt.Sprintf("[maps.files.tools.write_file]\nharmless = true\n[servers.files]\nsandbox = true\ncommand = [%q, \".\"]",
		testenv.NodeBin(t, "mcp-server-filesystem")))
	p := withIdentity(w, "")
	r := serve(w)
	write := func(c client, text string) response {
		return c.call("write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, w.Path("src/new.txt"), text))
	}
	writer := r.client("files", token(p, "first", "code_writer")).start(t)
	write(writer, "by the writer").want(t, 200, "Successfully")
	write(r.client("files", token(p, "second")).start(t), "by another").want(t, 200, `"isError":true`)
	writer.token = token(p, "first")
	write(writer, "without the role").want(t, 404, "other roles")
	expect.Same(t, "the file", "by the writer", w.Read("src/new.txt"))
}
