package suite

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
)

// Text returns the result for a terminal: a line, and for a failure its explanation.
func (r Result) Text() string {
	heading := redact.Visible(fmt.Sprintf("%s:%d: %s", r.File, r.Line, r.Name))
	if r.Passed {
		return "ok   " + heading + "\n"
	}
	text := "FAIL " + heading + "\n"
	for line := range strings.Lines(r.explanation()) {
		text += "     " + line
	}
	return text
}

func (r Result) explanation() string {
	text := redact.Visible(r.Failure) + "\n"
	if r.Decision != nil {
		text += (&gate.Explanation{Decision: r.Decision}).Text()
	}
	return text
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the results as JUnit XML, with a test suite for each file.
func WriteJUnit(w io.Writer, results []Result) error {
	var report junitReport
	for i, r := range results {
		if i == 0 || r.File != results[i-1].File {
			report.Suites = append(report.Suites, &junitSuite{Name: r.File})
		}
		s := report.Suites[len(report.Suites)-1]
		c := junitCase{Name: redact.Visible(r.Name), Class: r.File, File: r.File, Line: r.Line}
		c.Seconds = fmt.Sprintf("%.6f", r.took.Seconds())
		if !r.Passed {
			c.Failure = &junitFailure{redact.Visible(r.Failure), r.explanation()}
			s.Failures++
			report.Failures++
		}
		s.Cases = append(s.Cases, c)
		s.Tests++
		report.Tests++
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
