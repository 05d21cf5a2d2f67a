package ipc

import (
	"bufio"
	"runtime"
	"sync/atomic"
)

const (
	maxPollers = 8
	// maxYielded is how many prompt calls of a poller may wait in their handlers. Further ones stay unread, and so take no memory.
	maxYielded = 64
)

// A polledSocket lets one goroutine serve many of its kind, by saying when it would hold that goroutine up.
type polledSocket interface {
	// fill reads what has come into an empty buffer, and does not wait.
	fill(in *bufio.Reader) error
	// isDrained reports whether the last read took all that had come.
	isDrained() bool
	beforeReadWaits(do func())
	beforeWriteWaits(do func())
}

// poller serves connections that have no goroutine while they are idle. One goroutine, the leader, answers their calls in turn.
// Before anything that may be slow it has another take its place, and stays with that connection to the end of its turn.
type poller struct {
	list    *watchList
	yielded atomic.Int32

	// Only the leader touches these.
	ready []*serverConn
	next  int
}

// startPollers starts one for every other processor: the rest are for the goroutines that the calls wait for.
func (s *Server) startPollers() (pollers []*poller, _ error) {
	for range min(max(runtime.GOMAXPROCS(0)/2, 1), maxPollers) {
		list, err := newWatchList()
		if err != nil {
			stopPollers(pollers)
			return nil, err
		}
		p := &poller{list: list}
		pollers = append(pollers, p)
		go p.lead()
	}
	return pollers, nil
}

func stopPollers(pollers []*poller) {
	for _, p := range pollers {
		p.list.close()
	}
}

func (p *poller) lead() {
	for {
		if p.next == len(p.ready) {
			clear(p.ready)
			if p.ready, p.next = p.list.wait(p.ready[:0]), 0; len(p.ready) == 0 {
				return
			}
		}
		c := p.ready[p.next]
		if p.next++; c.wake() && !c.serveTurn(true) {
			return
		}
	}
}

// wake reports whether the connection was idle, and so is the caller's to serve. Otherwise it gets another turn after this one.
func (c *serverConn) wake() bool { return c.wakes.Add(1) == 1 }

// serveTurn is for whoever has woken the connection. It reports whether that goroutine is still the leader.
func (c *serverConn) serveTurn(asLeader bool) (leads bool) {
	c.leads = asLeader
	if err := c.guard((*serverConn).serveArrived); err != nil {
		c.end(err)
		return false
	}
	// The list does not announce again what a read has left: more bytes, or an end that came with the last.
	more := !c.polled.isDrained() || c.ending.Load()
	leads, c.leads = c.leads, false
	if woken := c.wakes.Swap(0) > 1; (woken || more) && !c.poller.list.recheck(c) {
		c.hangUp()
	}
	return leads
}

// leavePlace comes before anything that may be slow. Only the goroutine that reads the connection calls it.
func (c *serverConn) leavePlace() {
	if c.leads {
		c.leads = false
		c.server.workers.start(c.poller.lead)
	}
}

// yield lets the poller go on while a prompt handler waits.
func (c *serverConn) yield() {
	if c.leads && c.poller.yielded.Load() < maxYielded {
		c.poller.yielded.Add(1)
		c.hasYielded = true
		c.leavePlace()
	}
}

func (c *serverConn) resume() {
	if c.hasYielded {
		c.hasYielded = false
		c.poller.yielded.Add(-1)
	}
}
