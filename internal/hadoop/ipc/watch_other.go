//go:build !linux

package ipc

// watchList takes no socket here, so each connection keeps a goroutine.
type watchList struct{}

func newWatchList() (*watchList, error)             { return &watchList{}, nil }
func (*watchList) add(*serverConn) bool             { return false }
func (*watchList) recheck(*serverConn) bool         { return false }
func (*watchList) remove(*serverConn)               {}
func (*watchList) wait([]*serverConn) []*serverConn { return nil }
func (*watchList) close()                           {}
