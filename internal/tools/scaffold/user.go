package scaffold

import (
	"errors"
	"path"
	"path/filepath"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
)

// WriteUser adds the starter files that the user's layer lacks. The report names
// them by their whole paths. A layer needs no trust.
func WriteUser(profile string) (*Report, error) {
	if config.UserDir() == "" {
		return nil, errors.New("there is no home folder for your rules; set HOME or XDG_CONFIG_HOME")
	}
	if _, err := profileLine(profile); err != nil {
		return nil, err
	}
	dir, err := makeFolder(config.UserDir())
	if err != nil {
		return nil, err
	}
	report := &Report{Trusted: true}
	p, err := report.addStarter(dir, starter.UserConfig(profile))
	if err != nil {
		return nil, err
	}
	if err := report.describe(p); err != nil {
		return nil, err
	}
	for i, f := range report.Files {
		report.Files[i].Name = path.Join(filepath.ToSlash(config.UserDir()), f.Name)
	}
	return report, nil
}
