// Package lazy puts off work that a package would otherwise do at the start of every clew process.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles at first use.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
