package conf

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
)

// The statuses of keys that are not in the key table.
const (
	Variable Status = "variable" // other values refer to it
	Unknown  Status = "unknown"
)

// Severity says how bad a problem is.
type Severity string

// The severities.
const (
	SeverityError   Severity = "error"   // a daemon will not start
	SeverityWarning Severity = "warning" // the line probably does not do what its author meant
	SeverityNote    Severity = "note"
)

// Problem is something to say about one property.
type Problem struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	Message  string   `json:"message"`
}

// Finding is what one property in the files does.
type Finding struct {
	File     string    `json:"file"`
	Line     int       `json:"line"`
	Key      string    `json:"key"`   // as written
	Value    string    `json:"value"` // hidden if it looks like a secret
	Status   Status    `json:"status"`
	Reason   string    `json:"reason,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
}

// maxSuggestions bounds the unknown keys for which the nearest name is looked for.
const maxSuggestions = 500

var secretPattern = lazy.Regexp(`(?i)secret$|password$|\.pass$|(secret|access|account|encryption)[.-]key|session\.token$|zk[.-]auth$|credential$|postgresql\.url$`)

// Check describes every property in the site files and in capacity-scheduler.xml, in the order in which they are read.
func (c *Config) Check() ([]Finding, error) {
	if c.dir != "" {
		switch more, err := c.WithFile(filepath.Join(c.dir, "capacity-scheduler.xml")); {
		case err == nil:
			c = more
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	k := checker{config: c, variables: map[string]bool{}, invalid: map[string]*Error{}}
	for _, e := range c.entries {
		for _, reference := range variablePattern().FindAllString(e.raw, -1) {
			k.variables[reference[2:len(reference)-1]] = true
		}
	}
	_, err := c.ResourceTypes()
	k.collect(err)
	findings := make([]Finding, len(c.entries))
	for i := range c.entries {
		findings[i] = k.examine(i)
	}
	return findings, nil
}

type checker struct {
	config      *Config
	variables   map[string]bool
	invalid     map[string]*Error // by key, from checks that span several keys
	suggestions int
}

func (k *checker) collect(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			if bad, ok := errors.AsType[*Error](one); ok {
				k.invalid[bad.Key] = bad
			}
		}
	}
}

func (f *Finding) add(severity Severity, code, format string, args ...any) {
	f.Problems = append(f.Problems, Problem{severity, code, fmt.Sprintf(format, args...)})
}

func (k *checker) examine(i int) Finding {
	e := k.config.entries[i]
	key := e.key()
	f := Finding{File: e.file, Line: e.line, Key: e.written}
	f.Value, _ = k.config.expand(e.raw)
	row, known := Describe(key)
	switch {
	case known && !k.misspelt(key, row):
		f.Status, f.Reason = row.Status, row.Reason
	case k.variables[key]:
		f.Status = Variable
	default:
		f.Status = Unknown
		f.add(SeverityWarning, "unknown-key", "nothing reads this key%s", k.suggest(key))
	}
	if key != e.written {
		f.add(SeverityNote, "deprecated", "an old name, read as %s", key)
	}
	winner, isSet := k.config.winners[key]
	switch frozen, isFinal := k.config.finals[key]; {
	case !e.hasValue:
		if s, ok := k.config.Get(key); ok && !secretPattern().MatchString(key) {
			f.add(SeverityWarning, "empty-value", "an empty value sets nothing, so the key stays %.100q; write a space to make it empty", s.Value)
		}
	case isSet && winner == i:
		k.examineValue(&f, key, row)
	case k.config.losesToDefault(e) && !isSet:
		f.add(SeverityWarning, "wrong-file", "in core-site.xml only the ResourceManager reads this key; move it to yarn-site.xml")
		k.examineSafeguard(&f, key)
	case isFinal && (!isSet || winner < i):
		f.add(SeverityWarning, "final", "ignored: %s made the key final", place(frozen.file, frozen.line))
	default:
		later := k.config.entries[winner]
		f.add(SeverityWarning, "duplicate", "ignored: %s sets the key again", place(later.file, later.line))
	}
	if secretPattern().MatchString(key) && f.Value != "" {
		f.Value = "(hidden)"
	}
	return f
}

func (k *checker) examineValue(f *Finding, key string, row Key) {
	r := k.config.Reader()
	r.check(key, row.Type)
	if matches("yarn.scheduler.capacity.root.accessible-node-labels.*.capacity", key) && strings.HasPrefix(f.Value, "-") {
		f.add(SeverityWarning, "bad-value", "a capacity cannot be negative; clew passes over this one, as root has the whole of every partition")
	}
	if key == "yarn.nodemanager.resource.percentage-physical-cpu-limit" && r.Float(key) > 100 {
		f.add(SeverityWarning, "bad-value", "a percentage of all the machine's processors, so over 100 counts as 100")
	}
	k.collect(r.Err())
	if bad := k.invalid[key]; bad != nil {
		severity := SeverityWarning
		if row.Status == Honoured {
			severity = SeverityError
		}
		f.add(severity, "bad-value", "want %s", bad.Want)
	} else if reference := variablePattern().FindString(f.Value); reference != "" && row.Status != ClientSide {
		f.add(SeverityWarning, "undefined-variable", "%s is not defined here, so it stays as written", reference)
	}
	k.examineSafeguard(f, key)
	if slices.Contains(rmAddresses, key) && k.config.Reader().Bool("yarn.resourcemanager.ha.enabled") {
		f.add(SeverityWarning, "no-rm-suffix", "ignored under high availability: add a ResourceManager's id to the key")
	}
}

func (k *checker) examineSafeguard(f *Finding, key string) {
	for _, guard := range safeguards {
		if guard.key == key && guard.refuses(f.Value) {
			f.add(SeverityError, "refused", "stops the daemon; want %s", guard.want())
		}
	}
}

// check reads the key as its type, for the error alone.
func (r *Reader) check(key string, kind Type) {
	switch kind {
	case TypeBool:
		r.Bool(key)
	case TypeInt:
		r.Int64(key)
	case TypeFloat:
		r.Float(key)
	case TypePercent:
		r.Percent(key)
	case TypeMillis:
		r.Millis(key)
	case TypeSeconds:
		r.Seconds(key)
	case TypeAddress:
		r.Address(key)
	default:
		r.String(key)
	}
}

func (k *checker) suggest(key string) string {
	if k.suggestions++; k.suggestions <= maxSuggestions {
		if name, ok := Nearest(key); ok {
			return "; did you mean " + name + "?"
		}
	}
	return ""
}

// misspelt looks at a key that only a pattern for the rest of its family covers. That has real keys too, so only a slip counts.
func (k *checker) misspelt(key string, row Key) bool {
	if row.Status != NotSupported || !strings.HasSuffix(row.Name, "*") {
		return false
	}
	if k.suggestions++; k.suggestions > maxSuggestions {
		return false
	}
	name, ok := Nearest(key)
	return ok && !strings.Contains(name, "*") && isSlip(strings.ToLower(key), strings.ToLower(name))
}
