package lazy

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// A mistake in a lazy expression would otherwise show only when a daemon first needs it.
func TestEveryLazyExpressionCompiles(t *testing.T) {
	call, found := regexp.MustCompile("lazy\\.Regexp\\(`([^`]*)`\\)"), 0
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range call.FindAllSubmatch(source, -1) {
			found++
			if _, err := regexp.Compile(string(match[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Errorf("found %d expressions: %v", found, err)
	}
}
