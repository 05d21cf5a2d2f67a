package cli

import (
	"strings"
	"testing"
)

func TestRunSetsUpNoOtherCommand(t *testing.T) {
	for line, alone := range map[string]bool{"run -- true": true, "--conf dir run": true, "run-master": true, "--conf run version": false, "help run": false, "": false} {
		if got := commandsFor(strings.Fields("clew " + line)); (len(got) == 1) != alone {
			t.Errorf("clew %s sets up %d commands", line, len(got))
		}
	}
}
