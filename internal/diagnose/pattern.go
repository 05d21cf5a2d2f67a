package diagnose

import (
	"regexp"

	"github.com/clew-project/clew/internal/lazy"
)

// lazyPattern compiles at first use, which keeps a millisecond off the start of every other command.
func lazyPattern(expression string) func() *regexp.Regexp {
	compile := lazy.Regexp(expression)
	lazyPatterns = append(lazyPatterns, compile)
	return compile
}

// lazyPatterns lets a test compile them all.
var lazyPatterns []func() *regexp.Regexp
