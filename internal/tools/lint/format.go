package lint

import (
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/knotrust/knotrust/internal/redact"
)

// WriteText writes findings for a terminal, each with its source line.
func WriteText(w io.Writer, findings []Finding) error {
	var b strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&b, "%s:%d:%d: %s: %s [%s]\n", redact.Visible(f.File), f.Line, f.Column, f.Severity, redact.Visible(f.Message), f.Rule)
		source := []rune(strings.ReplaceAll(f.Source, "\t", " "))
		if len(source) > 0 {
			fmt.Fprintf(&b, "    %s\n", redact.Visible(string(source)))
		}
		if len(source) > 0 && f.Column <= len(source)+1 {
			fmt.Fprintf(&b, "    %*s\n", len([]rune(redact.Visible(string(source[:f.Column-1]))))+1, "^")
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteGitHub writes findings as the workflow commands that annotate a pull request.
func WriteGitHub(w io.Writer, findings []Finding) error {
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	var b strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&b, "::%s file=%s,line=%d,col=%d,title=%s::%s\n", f.Severity, property.Replace(f.File), f.Line, f.Column, f.Rule,
			strings.ReplaceAll(redact.Visible(f.Message), "%", "%25"))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteSARIF writes findings as a SARIF 2.1.0 log of the given knotrust version.
func WriteSARIF(w io.Writer, findings []Finding, version string) error {
	run := sarif.NewRunWithInformationURI("knotrust", "https://github.com/knotrust/knotrust").WithColumnKind("unicodeCodePoints")
	run.Tool.Driver.WithVersion(version)
	for _, r := range Rules() {
		level := sarif.NewReportingConfiguration().WithLevel(string(r.Severity))
		run.AddRule(r.Name).WithDescription(r.Summary).WithDefaultConfiguration(level)
	}
	for _, f := range findings {
		place := sarif.NewPhysicalLocation().
			WithArtifactLocation(sarif.NewSimpleArtifactLocation((&url.URL{Path: f.File}).String())).
			WithRegion(sarif.NewRegion().WithStartLine(f.Line).WithStartColumn(f.Column))
		run.CreateResultForRule(f.Rule).WithLevel(string(f.Severity)).WithMessage(sarif.NewTextMessage(f.Message)).
			AddLocation(sarif.NewLocationWithPhysicalLocation(place))
	}
	log := sarif.NewReport()
	log.AddRun(run)
	if err := log.PrettyWrite(w); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w)
	return err
}
