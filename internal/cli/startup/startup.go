// Package startup holds off the garbage collector while the process starts. The packages' initialisers alone
// would set off a collection, which frees next to nothing and delays each command.
//
// It imports only the standard library, so that Go initialises it while the heap is still too small for one.
package startup

import (
	"os"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// startingPercent moves the first collection from a heap of 4 MB to one of 16 MB.
	startingPercent = 400
	// longestStart is time enough for most commands to end.
	longestStart = time.Second
)

// End returns the collector to its usual pace. A daemon calls it before it sets a pace of its own.
var End = begin()

func begin() (end func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	usual := debug.SetGCPercent(startingPercent)
	end = sync.OnceFunc(func() { debug.SetGCPercent(usual) })
	time.AfterFunc(longestStart, end)
	return end
}
