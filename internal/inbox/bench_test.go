package inbox

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
)

// The time for each call should not grow with the number that wait.
func BenchmarkReviews(b *testing.B) {
	for _, waiting := range []int{100, 1000} {
		b.Run(fmt.Sprint(waiting), func(b *testing.B) {
			g := must(gate.Open(b.Context(), gate.Options{Project: must(config.Build(config.StarterFiles(b.TempDir())))}))
			defer g.Close()
			for i := range waiting {
				call := entities.Call{Server: "db", Tool: "drop", Arguments: json.RawMessage(fmt.Sprintf(`{"n":%d}`, i))}
				g.Decide(b.Context(), gate.Request{Call: call, Hold: true, Identity: &gate.Identity{Agent: fmt.Sprint("agent", i)}})
			}
			for b.Loop() {
				if got := len(must(Local{Gate: g}.Reviews(b.Context()))); got != waiting {
					b.Fatalf("%d reviews, want %d", got, waiting)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*waiting), "ns/call")
		})
	}
}
