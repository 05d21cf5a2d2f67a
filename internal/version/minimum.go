package version

import (
	"slices"
	"strconv"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
)

var leadingNumbers = lazy.Regexp(`^\d+(\.\d+)*`)

// numbers drops a suffix such as -SNAPSHOT, and zeros at the end.
func numbers(version string) (parts []int) {
	for text := range strings.SplitSeq(leadingNumbers().FindString(version), ".") {
		n, _ := strconv.Atoi(text) // no version at all is the oldest
		parts = append(parts, n)
	}
	for len(parts) > 0 && parts[len(parts)-1] == 0 {
		parts = parts[:len(parts)-1]
	}
	return parts
}

// Minimum reads a key that gives the oldest Hadoop version that a peer may have: NONE, a version, or the word
// for this daemon's own. It is false if the text is none of these.
func Minimum(text, own string) (string, bool) {
	switch {
	case text == "" || strings.EqualFold(text, "NONE"):
		return "", true
	case strings.EqualFold(text, own):
		return Hadoop, true
	}
	return text, leadingNumbers().MatchString(text)
}

// Older compares two Hadoop versions by their numbers.
func Older(a, b string) bool { return slices.Compare(numbers(a), numbers(b)) < 0 }
