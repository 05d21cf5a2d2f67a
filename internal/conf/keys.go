package conf

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Each file is one area. Its columns are key, type, default, status and reason.
//
//go:embed keys/*.tsv
var keyFiles embed.FS

// Status says what a key does in clew.
type Status string

// The statuses of the key table.
const (
	Honoured      Status = "honoured"
	ClientSide    Status = "client-side"    // read by Java clients and frameworks, not by a daemon
	NotApplicable Status = "not applicable" // tunes something that clew does not have
	NotSupported  Status = "not supported"  // a stock daemon acts on it and clew does not
)

// Type says which values a key takes.
type Type string

// The types of the key table. Each has the Reader method of the same name.
const (
	TypeString  Type = "string"
	TypeList    Type = "list"
	TypeBool    Type = "bool"
	TypeInt     Type = "int"
	TypeFloat   Type = "float"
	TypePercent Type = "percent"
	TypeMillis  Type = "millis"
	TypeSeconds Type = "seconds"
	TypeAddress Type = "address"
)

// Key is one row of the key table. A * in its name stands for any text, such as a queue's path.
type Key struct {
	Name    string `json:"key"`
	Area    string `json:"area"`
	Type    Type   `json:"type"`
	Default string `json:"default"`
	Status  Status `json:"status"`
	Reason  string `json:"reason"`
}

type keyTable struct {
	all      []Key
	byName   map[string]int
	patterns []Key // the longest, and so the most particular, first
}

var table = sync.OnceValue(func() *keyTable {
	t := &keyTable{all: make([]Key, 0, 1024), byName: make(map[string]int, 1024)}
	files, _ := keyFiles.ReadDir("keys") // embedded, so neither read can fail
	for _, file := range files {
		text, _ := keyFiles.ReadFile("keys/" + file.Name())
		_, rows, _ := strings.Cut(string(text), "\n")
		for row := range strings.Lines(rows) {
			t.add(strings.TrimSuffix(file.Name(), ".tsv"), strings.TrimRight(row, "\n"))
		}
	}
	slices.SortStableFunc(t.patterns, func(a, b Key) int { return len(b.Name) - len(a.Name) })
	return t
})

func (t *keyTable) add(area, row string) {
	var cells [5]string // the reason may be left out
	for i := range cells {
		cells[i], row, _ = strings.Cut(row, "\t")
	}
	if cells[3] == "" {
		panic(fmt.Sprintf("keys/%s.tsv: %q has too few columns", area, cells[0]))
	}
	key := Key{Name: cells[0], Area: area, Type: Type(cells[1]), Default: cells[2], Status: Status(cells[3]), Reason: cells[4]}
	t.byName[key.Name] = len(t.all)
	t.all = append(t.all, key)
	if strings.Contains(key.Name, "*") {
		t.patterns = append(t.patterns, key)
	}
}

// Keys returns the whole key table, area by area.
func Keys() []Key { return slices.Clone(table().all) }

// Describe returns the row that covers a key, which may carry a ResourceManager's id as a suffix.
func Describe(name string) (Key, bool) {
	t := table()
	name = withoutRMSuffix(currentName(name))
	if i, ok := t.byName[name]; ok {
		return t.all[i], true
	}
	for _, pattern := range t.patterns {
		if matches(pattern.Name, name) {
			return pattern, true
		}
	}
	return Key{}, false
}

func defaultOf(name string) (string, bool) {
	t := table()
	i, ok := t.byName[name]
	if !ok || t.all[i].Default == "" {
		return "", false
	}
	return t.all[i].Default, true
}

// matches is path.Match without its special treatment of slashes, which keys contain.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
