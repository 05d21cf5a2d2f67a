package zookeeper

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/clew-project/clew/internal/store"
)

const (
	// requestOverhead is more than an operation takes besides its path, data and ACL.
	requestOverhead = 64
	// headroom is kept free in each request for the fence's check and a znode's path and ACL.
	headroom = 4 << 10
	// maxOperations keeps one transaction from holding up the server, and the renewal of the lease behind it.
	maxOperations = 500
	// maxSpareValues is the largest buffer that one commit leaves to the next.
	maxSpareValues = 2 << 20
)

// Commit implements store.Store. It gives up after the session's timeout.
func (s *Store) Commit(writes []store.Write) error {
	if s.claim.readOnly {
		return errReadOnly
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.claim.session
	// A request that is given up here may still arrive, but not after a later one: a session's requests keep their order.
	patience, cancel := context.WithTimeout(s.running, session.timeout())
	defer cancel()
	return session.retry(patience, func() error {
		err := s.tryCommit(writes)
		if err != nil {
			clear(s.kinds) // it may have been applied, and only the reply lost
		}
		return err
	})
}

// transaction gathers operations until a request is full.
type transaction struct {
	*Store
	room, aclBytes int
	pending        []operation
	size           int
	values         []byte // the data of all operations
	err            error
}

func (s *Store) tryCommit(writes []store.Write) error {
	session := s.claim.session
	t := &transaction{Store: s, room: min(session.MaxZnode, largestRequest) - headroom, values: s.spareValues[:0]}
	s.spareValues = nil // a request that is given up may still be waiting to be sent
	for _, rule := range session.ACL {
		t.aclBytes += len(rule.Scheme) + len(rule.ID) + requestOverhead
	}
	for _, w := range writes {
		l, err := s.list(s.running, w.Key.Kind)
		if err != nil {
			return err
		}
		if t.put(l, w); t.err != nil {
			return t.err
		}
	}
	if t.flush() == nil {
		s.spareValues = t.values
	}
	return t.err
}

func (t *transaction) flush() error {
	if len(t.pending) > 0 && t.err == nil {
		t.err = t.claim.write(t.running, t.pending)
	}
	if t.pending, t.size = nil, 0; cap(t.values) > maxSpareValues {
		t.values = nil
	}
	return t.err
}

func (t *transaction) add(op operation, name string, data []byte) {
	size := len(name) + len(data) + t.aclBytes + requestOverhead
	if t.size+size > t.room || len(t.pending) == maxOperations {
		_ = t.flush() // the error stays in t
	}
	t.pending, t.size = append(t.pending, op), t.size+size
}

func (t *transaction) create(name string, data []byte) {
	t.add(&zk.CreateRequest{Path: name, Data: data, Acl: t.claim.session.ACL}, name, data)
}

func (t *transaction) remove(name string) {
	t.add(&zk.DeleteRequest{Path: name, Version: -1}, name, nil)
}

// put changes a record in one operation: a large value's new parts go before it, and the old ones after.
func (t *transaction) put(l *listing, w store.Write) {
	escaped := url.PathEscape(w.Key.Name)
	bucket := l.bucketOf(escaped)
	name, obsolete := bucket+"/"+escaped, l.parts[escaped]
	delete(l.parts, escaped)
	if w.Value != nil {
		t.makeDirs(l, bucket)
		if data := t.dataOf(l, name, w.Value); l.records[escaped] {
			t.add(&zk.SetDataRequest{Path: name, Data: data, Version: -1}, name, data)
		} else {
			t.create(name, data)
		}
		l.records[escaped] = true
	} else if l.records[escaped] {
		t.remove(name)
		delete(l.records, escaped)
	}
	for _, part := range obsolete {
		t.remove(bucket + "/" + part)
	}
}

func (t *transaction) makeDirs(l *listing, bucket string) {
	if l.dirs[bucket] {
		return
	}
	kind := path.Dir(bucket)
	for _, dir := range []string{kind, bucket} {
		if !l.dirs[dir] {
			t.create(dir, nil)
			l.dirs[dir] = true
		}
	}
}

func (t *transaction) dataOf(l *listing, name string, value []byte) []byte {
	start := len(t.values)
	t.values = store.AppendSealed(append(t.values, whole), value)
	data := t.values[start:]
	if len(data) <= t.room {
		return data
	}
	escaped, generation := path.Base(name), rand.Text()
	for chunk := range slices.Chunk(data[1:], t.room) {
		part := fmt.Sprintf("%s,%s,%d", name, generation, len(l.parts[escaped]))
		t.create(part, chunk)
		l.parts[escaped] = append(l.parts[escaped], path.Base(part))
	}
	return fmt.Appendf([]byte{inParts}, "%s,%d", generation, len(l.parts[escaped]))
}
