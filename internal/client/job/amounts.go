package job

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
)

var (
	memorySyntax = lazy.Regexp(`^(\d+(?:\.\d+)?) *(?:([kmgt])i?b?)?$`)
	amountSyntax = lazy.Regexp(`^([^=\s]+) *= *(\d+) *([A-Za-z]*)$`)

	megabytesIn = map[string]float64{"k": 1.0 / 1024, "": 1, "m": 1, "g": 1 << 10, "t": 1 << 20}
)

// ParseMemory reads a size such as 512m, 1.5G or 4GiB, and returns it in whole megabytes, rounded up.
// Units are binary, as for the JVM, and a plain number is in megabytes.
func ParseMemory(text string) (int64, error) {
	var megabytes float64
	if parts := memorySyntax().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); parts != nil {
		number, _ := strconv.ParseFloat(parts[1], 64) // the syntax is checked, and too large a number is infinite
		megabytes = math.Ceil(number * megabytesIn[parts[2]])
	}
	if megabytes < 1 || megabytes > math.MaxInt32 {
		return 0, fmt.Errorf("--memory is %q; want a size such as 512m or 4g, above 0 and below 2048t", text)
	}
	return int64(megabytes), nil
}

// ParseAmounts reads entries such as yarn.io/gpu=2 or scratch=10Gi.
func ParseAmounts(entries []string) ([]Amount, error) {
	var amounts []Amount
	for _, entry := range entries {
		parts := amountSyntax().FindStringSubmatch(strings.TrimSpace(entry))
		if parts == nil {
			return nil, fmt.Errorf("--resource is %q; want NAME=N, such as yarn.io/gpu=2", entry)
		}
		name, unit := parts[1], parts[3]
		value, err := strconv.ParseInt(parts[2], 10, 64)
		if err == nil {
			_, err = model.ConvertUnits(value, unit, unit)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("--resource %s: %w", name, err)
		case model.BaseResourceTypes().Index(name) >= 0:
			return nil, fmt.Errorf("--resource %s: use --memory and --vcores for these two", name)
		case slices.ContainsFunc(amounts, func(a Amount) bool { return a.Name == name }):
			return nil, fmt.Errorf("--resource %s is given twice", name)
		}
		amounts = append(amounts, Amount{Name: name, Value: value, Unit: unit})
	}
	return amounts, nil
}
