// Package configcheck is `clew config check`: what each key does, what the daemons would refuse, and which keys contradict each other.
package configcheck

import (
	"fmt"
	"io"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/queueconf"
)

// Report is the outcome of a check.
type Report struct {
	Directory string         `json:"directory"`
	Errors    int            `json:"errors"`
	Warnings  int            `json:"warnings"`
	Keys      []conf.Finding `json:"keys"`
	// Problems are those of the files as a whole. Each message begins with its file and line, if it has one.
	Problems []conf.Problem `json:"problems"`
}

// Run checks a configuration for a cluster of so many nodes. With 0 the files say how many, if they can.
func Run(config *conf.Config, nodes int) (Report, error) {
	keys, err := config.Check()
	if err != nil {
		return Report{}, err
	}
	r := Report{Directory: config.Dir(), Keys: keys, Problems: []conf.Problem{}}
	queues, err := queueconf.Load(config.AsResourceManager())
	r.checkDaemons(config, err)
	if err == nil {
		for _, warning := range queues.Warnings {
			r.warn("queues", "%s", warning)
		}
		for i, finding := range r.Keys {
			if queues.Unread[finding.Key] && finding.Status == conf.Honoured {
				r.Keys[i].Status = conf.Unknown
			}
		}
		r.checkSizes(config, queues, nodes)
		r.checkCalculator(config, queues)
	}
	r.checkShuffles(config)
	for _, finding := range r.Keys {
		r.count(finding.Problems)
	}
	r.count(r.Problems)
	return r, nil
}

func (r *Report) warn(code, format string, args ...any) {
	r.Problems = append(r.Problems, conf.Problem{Severity: conf.SeverityWarning, Code: code, Message: fmt.Sprintf(format, args...)})
}

func (r *Report) count(problems []conf.Problem) {
	for _, problem := range problems {
		switch problem.Severity {
		case conf.SeverityError:
			r.Errors++
		case conf.SeverityWarning:
			r.Warnings++
		}
	}
}

// Print puts the problems last, where a terminal leaves them in view.
func (r Report) Print(out io.Writer) {
	unsupported := 0
	for _, f := range r.Keys {
		reason := ""
		if f.Reason != "" {
			reason = " (" + f.Reason + ")"
		}
		if f.Status == conf.NotSupported {
			unsupported++
		}
		fmt.Fprintf(out, "%s:%d: %s = %.80q: %s%s\n", f.File, f.Line, f.Key, f.Value, f.Status, reason)
	}
	fmt.Fprintln(out)
	for _, severity := range []conf.Severity{conf.SeverityNote, conf.SeverityWarning, conf.SeverityError} {
		for _, f := range r.Keys {
			for _, problem := range f.Problems {
				if problem.Severity == severity {
					fmt.Fprintf(out, "%s:%d: %s: %s = %.80q: %s\n", f.File, f.Line, severity, f.Key, f.Value, problem.Message)
				}
			}
		}
	}
	for _, problem := range r.Problems {
		fmt.Fprintf(out, "%s: %s\n", problem.Severity, problem.Message)
	}
	fmt.Fprintf(out, "%s: keys %d, not supported %d, warnings %d, errors %d\n", r.Directory, len(r.Keys), unsupported, r.Warnings, r.Errors)
}
