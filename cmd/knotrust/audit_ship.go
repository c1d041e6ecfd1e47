package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/ship"
)

func auditShipCommand() *cli.Command {
	return &cli.Command{
		Name: "ship", Usage: "send new records to an OpenTelemetry collector",
		Description: `Sends OTLP logs over HTTP: in order, at least once, and from where the last run
stopped. OTEL_EXPORTER_OTLP_HEADERS and OpenTelemetry's other variables apply.

   knotrust audit ship --endpoint http://localhost:4318
   knotrust audit ship --endpoint https://otel.example.org --follow`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "endpoint", Usage: "send to the collector at `URL`", DefaultText: "$OTEL_EXPORTER_OTLP_ENDPOINT"},
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on as records are added", DisableDefaultText: true},
			durationFlag(cli.DurationFlag{Name: "retry", Value: time.Minute, Usage: "without --follow, give up after `DURATION`"}),
			&cli.BoolFlag{Name: "forget", Usage: "forget this collector, so that prunes stop waiting for it", DisableDefaultText: true},
			configFlag(), jsonFlag(),
		},
		Action: shipLog,
	}
}

func shipLog(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	collector, err := ship.NewCollector(c.String("endpoint"), os.Getenv)
	if err != nil {
		return usageError(c, err, false)
	}
	p, log, err := openLog(c, false)
	if err != nil {
		return err
	}
	defer log.Close()
	if c.Bool("forget") {
		return forgetCollector(c, log, collector.String())
	}
	return runShipper(c, p, log, collector)
}

func runShipper(c *cli.Context, p *config.Project, log *store.Store, collector *ship.Collector) error {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	shipper := ship.Shipper{Log: log, Project: p.Project, Collector: collector, Follow: c.Bool("follow"), Patience: c.Duration("retry")}
	report, err := shipper.Run(ctx)
	if err != nil {
		return fmt.Errorf("%w\nknotrust: hint: nothing is lost; the next run goes on after record %d", err, report.Last)
	}
	if c.Bool("json") {
		return printJSON(c, report)
	}
	_, err = fmt.Fprintf(c.App.Writer, "Shipped %s; %s has the log up to record %d.\n", recordCount(report.Shipped), report.To, report.Last)
	return err
}

func forgetCollector(c *cli.Context, log *store.Store, to string) error {
	known, err := log.ForgetCursor(c.Context, to)
	switch {
	case err != nil:
		return err
	case !known:
		return errors.New("nothing has been shipped to " + to)
	case c.Bool("json"):
		return printJSON(c, ship.Report{To: to})
	}
	_, err = fmt.Fprintf(c.App.Writer, "Forgot %s. Another shipment to it starts from the first record.\n", to)
	return err
}
