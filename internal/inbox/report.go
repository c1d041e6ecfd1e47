package inbox

import (
	"context"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/tools/learn"
	"github.com/knotrust/knotrust/internal/tools/report"
)

// Reports sums up this project's log since a time, and with all then those of the
// machine's other projects.
func (l Local) Reports(ctx context.Context, since time.Time, all bool) ([]*report.Report, error) {
	own, err := report.Sum(l.Gate.Select(ctx, &store.Filter{Since: since}), func(ask *audit.Record) (*learn.Rule, error) {
		rules, err := l.Gate.Rules(ctx)
		if err != nil {
			return nil, err
		}
		return learn.Lasting(rules.Project, ask, learn.Reach{})
	})
	if err != nil {
		return nil, err
	}
	own.Project, own.Workspace = l.Gate.ProjectID(), l.Gate.Workspace()
	if !all {
		return []*report.Report{own}, nil
	}
	others, err := OtherReports(ctx, since, l.Gate.LogName())
	return append([]*report.Report{own}, others...), err
}

// OtherReports sums up each log in the state folder that has calls since a time,
// but for the one named. A log that cannot be read has a report that says why.
func OtherReports(ctx context.Context, since time.Time, except string) ([]*report.Report, error) {
	stateFolder, err := config.Home()
	if err != nil {
		return nil, err
	}
	names, err := gate.LogNames(stateFolder)
	var reports []*report.Report
	for _, name := range names {
		if name == except {
			continue
		}
		one, err := reportOfLog(ctx, stateFolder, name, since)
		if err != nil {
			one = &report.Report{Tasks: []*report.Task{}, Prompts: []*report.Prompt{}, Problem: err.Error()}
		}
		one.Project = name
		if len(one.Tasks) > 0 || one.Problem != "" {
			reports = append(reports, one)
		}
	}
	return reports, err
}

func reportOfLog(ctx context.Context, stateFolder, name string, since time.Time) (*report.Report, error) {
	log, err := gate.ReadLog(ctx, stateFolder, name)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return report.Sum(log.Select(ctx, &store.Filter{Since: since}), func(ask *audit.Record) (*learn.Rule, error) {
		path, err := config.Find("", ask.Workspace)
		if err != nil {
			return nil, err
		}
		project, err := config.Load(path)
		if err != nil {
			return nil, err
		}
		return learn.Lasting(project, ask, learn.Reach{})
	})
}
