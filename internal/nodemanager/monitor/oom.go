package monitor

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/clew-project/clew/internal/lazy"
)

var (
	oomLine      = lazy.Regexp(`(?m)^oom_kill (\d+)$`)
	memoryCgroup = lazy.Regexp(`(?m)^\d+:(?:[^:]*,)?memory(?:,[^:]*)?:(.*)$`)
	singleCgroup = lazy.Regexp(`(?m)^0::(.*)$`)
)

// OOMCounter is a file in which the kernel counts the processes that it has killed for lack of memory.
type OOMCounter string

// NodeOOMCounter covers this process and its children.
var NodeOOMCounter = sync.OnceValue(func() OOMCounter { return findOOMCounter("/") })

// findOOMCounter prefers the count of the node's cgroup to the machine's, which includes the kills of strangers.
func findOOMCounter(root string) OOMCounter {
	var candidates []string
	cgroups, _ := os.ReadFile(filepath.Join(root, "proc/self/cgroup")) // only Linux has it
	if own := memoryCgroup().FindSubmatch(cgroups); own != nil {
		candidates = append(candidates, filepath.Join("sys/fs/cgroup/memory", string(own[1]), "memory.oom_control"))
	} else if own := singleCgroup().FindSubmatch(cgroups); own != nil {
		candidates = append(candidates, filepath.Join("sys/fs/cgroup", string(own[1]), "memory.events"))
	}
	for _, name := range append(candidates, "proc/vmstat") {
		if counter := OOMCounter(filepath.Join(root, name)); counter.read() >= 0 {
			return counter
		}
	}
	return ""
}

// read returns -1 if there is no count.
func (c OOMCounter) read() int64 {
	text, _ := os.ReadFile(string(c))
	if line := oomLine().FindSubmatch(text); line != nil {
		count, _ := strconv.ParseInt(string(line[1]), 10, 64)
		return count
	}
	return -1
}

// OOMWatch tells whether the kernel has killed anything lately. A kill of hours ago says nothing of a death now.
type OOMWatch struct {
	counter      OOMCounter
	older, newer int64
}

// Watch starts from the present count.
func (c OOMCounter) Watch() *OOMWatch {
	count := c.read()
	return &OOMWatch{c, count, count}
}

// Tick forgets the kills before the last tick. One tick is kept, as a large process takes a while to die.
func (w *OOMWatch) Tick() { w.older, w.newer = w.newer, w.counter.read() }

// Recent counts the kills that are not forgotten.
func (w *OOMWatch) Recent() int64 {
	if w.older < 0 {
		return 0
	}
	return max(w.counter.read()-w.older, 0)
}
