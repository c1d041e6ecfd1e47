// Command collector runs the OpenTelemetry Collector's own OTLP receiver, and
// prints each log record that it takes as a line of JSON. The tests of
// "knotrust audit ship" build it. It is a module of its own, so that knotrust
// does not depend on the collector.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

type received struct {
	Resource, Attributes               map[string]any
	Time                               time.Time
	Event, Severity, Body, Trace, Span string
}

// printer is the pipeline behind the receiver.
type printer struct {
	mu sync.Mutex
	// Of each failEvery batches, the last fails, as when an exporter's queue is full.
	batches, failEvery int
}

func (p *printer) consume(_ context.Context, logs plog.Logs) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batches++
	if p.failEvery > 0 && p.batches%p.failEvery == 0 {
		return fmt.Errorf("batch %d finds the queue full", p.batches)
	}
	out := json.NewEncoder(os.Stdout)
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, r := range scope.LogRecords().All() {
				err := out.Encode(received{
					Resource: resource.Resource().Attributes().AsRaw(), Attributes: r.Attributes().AsRaw(), Time: r.Timestamp().AsTime(),
					Event: r.EventName(), Severity: r.SeverityNumber().String(), Body: r.Body().Str(),
					Trace: r.TraceID().String(), Span: r.SpanID().String(),
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var pipeline printer
	address := flag.String("listen", "", "the address to listen on")
	maxBody := flag.Int("max-body", 20<<20, "the largest request, in bytes")
	flag.IntVar(&pipeline.failEvery, "fail-every", 0, "fail one of this many batches")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	settings := confmap.NewFromStringMap(map[string]any{
		"protocols::http::endpoint":              *address,
		"protocols::http::max_request_body_size": *maxBody,
	})
	if err := settings.Unmarshal(config); err != nil {
		return err
	}
	next, err := consumer.NewLogs(pipeline.consume)
	if err != nil {
		return err
	}
	receiver, err := factory.CreateLogs(ctx, receivertest.NewNopSettings(factory.Type()), config, next)
	if err != nil {
		return err
	}
	if err := receiver.Start(ctx, componenttest.NewNopHost()); err != nil {
		return err
	}
	fmt.Println("ready")
	<-ctx.Done()
	return receiver.Shutdown(context.Background())
}
