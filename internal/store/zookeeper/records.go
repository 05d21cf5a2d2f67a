package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/clew-project/clew/internal/store"
)

// A record is the znode <root>/records/<kind>/<bucket>/<name>. Its data is the byte whole and the sealed value, or the
// byte inParts and "<generation>,<count>". The sealed value is then in the znodes <name>,<generation>,<index> beside it.
const (
	whole   = 0
	inParts = 1
	// buckets keeps a list of children far below a request's limit: 100,000 applications make lists of about 60 KB.
	buckets = 64

	readsAtOnce = 128
)

// Store is the records under one claim. It implements store.Store.
type Store struct {
	claim   *Claim
	running context.Context
	dir     string // of the kinds
	ready   bool   // dir is there, with its ACL; guarded by mu

	mu    sync.Mutex
	kinds map[string]*listing // what is known to be there; a kind is listed at its first use, and again after a failure

	spareValues []byte // room for the next commit
}

// listing is the znodes of one kind.
type listing struct {
	buckets [buckets]string // their paths, whether or not they are there
	dirs    map[string]bool // by path
	records map[string]bool // by escaped name
	parts   map[string][]string
}

// Store returns the records. Its calls stop trying when the context ends.
func (c *Claim) Store(running context.Context) *Store {
	return &Store{claim: c, running: running, dir: c.session.records(), ready: true, kinds: map[string]*listing{}}
}

// Under returns records that stand beneath another znode, and that the same claim fences. With no parent it returns the store itself.
func (s *Store) Under(parent string) *Store {
	if parent == "" {
		return s
	}
	return &Store{claim: s.claim, running: s.running, dir: path.Join(s.claim.session.Path(parent), sideName), kinds: map[string]*listing{}}
}

// prepare makes the znode of a store that Under has returned, and closes it as a claim does its own.
func (s *Store) prepare(ctx context.Context) error {
	if s.ready || s.claim.readOnly {
		return nil
	}
	err := s.claim.session.ensure(ctx, s.dir, nil)
	if err == nil {
		err = s.claim.session.tighten(ctx, s.dir)
	}
	s.ready = err == nil
	return err
}

func (s *Store) kindPath(kind string) string {
	return path.Join(s.dir, url.PathEscape(kind))
}

func (l *listing) bucketOf(escaped string) string {
	return l.buckets[crc32.ChecksumIEEE([]byte(escaped))%buckets]
}

func (s *Store) list(ctx context.Context, kind string) (*listing, error) {
	if known := s.kinds[kind]; known != nil {
		return known, nil
	}
	session, dir := s.claim.session, s.kindPath(kind)
	if err := session.catchUp(ctx); err != nil {
		return nil, session.describe(dir, err)
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	l := &listing{dirs: map[string]bool{}, records: map[string]bool{}, parts: map[string][]string{}}
	for i := range l.buckets {
		l.buckets[i] = fmt.Sprintf("%s/%02d", dir, i)
	}
	node, err := session.get(ctx, dir)
	if err != nil {
		return nil, session.describe(dir, err)
	}
	l.dirs[dir] = node.Stat != nil
	names, err := session.Children(ctx, dir)
	if err != nil {
		return nil, err
	}
	children, err := inParallel(ctx, names, func(ctx context.Context, bucket string) ([]string, error) {
		return session.Children(ctx, dir+"/"+bucket)
	})
	if err != nil {
		return nil, err
	}
	for i, bucket := range names {
		l.dirs[dir+"/"+bucket] = true
		for _, child := range children[i] {
			if name, _, isPart := strings.Cut(child, ","); isPart {
				l.parts[name] = append(l.parts[name], child)
			} else {
				l.records[name] = true
			}
		}
	}
	s.kinds[kind] = l
	return l, nil
}

func inParallel[Out any](ctx context.Context, names []string, read func(context.Context, string) (Out, error)) ([]Out, error) {
	results := make([]Out, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, name := range names {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = read(ctx, name)
			}
			return err
		})
	}
	return results, group.Wait()
}

// Kinds implements store.Store.
func (s *Store) Kinds() (kinds []string, err error) {
	session := s.claim.session
	err = session.retry(s.running, func() (err error) {
		kinds, err = session.Children(s.running, s.dir)
		return err
	})
	slices.Sort(kinds)
	return kinds, err
}

// Load implements store.Store.
func (s *Store) Load(kind string, use func(name string, value []byte) error) ([]store.Damaged, error) {
	names, values, strays, err := s.readAll(kind)
	if err != nil {
		return nil, err
	}
	damaged, moves := store.Sift(kind, func(yield func(string, []byte) bool) {
		for i := range names {
			if !yield(names[i], values[i]) {
				return
			}
		}
	}, use)
	// The parts of a record that a crash left unfinished go too.
	for _, name := range strays {
		moves = append(moves, store.Write{Key: store.Key{Kind: kind, Name: name}})
	}
	if len(moves) == 0 || s.claim.readOnly {
		return damaged, nil
	}
	return damaged, s.Commit(moves)
}

func unescape(name string) string {
	plain, _ := url.PathUnescape(name) // empty for a znode that somebody else has made
	return cmp.Or(plain, name)
}

func (s *Store) readAll(kind string) (names []string, sealed [][]byte, strays []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.claim.session.retry(s.running, func() error {
		l, err := s.list(s.running, kind)
		if err != nil {
			return err
		}
		names, strays = nil, nil
		for escaped := range l.parts {
			if !l.records[escaped] {
				strays = append(strays, unescape(escaped))
			}
		}
		for escaped := range l.records {
			names = append(names, unescape(escaped))
		}
		slices.Sort(names)
		sealed, err = inParallel(s.running, names, func(ctx context.Context, name string) ([]byte, error) {
			escaped := url.PathEscape(name)
			return s.read(ctx, l.bucketOf(escaped)+"/"+escaped)
		})
		return err
	})
	return names, sealed, strays, err
}

// read returns a record's sealed value. Of one that is damaged it returns what there is, which then fails its checksum.
func (s *Store) read(ctx context.Context, name string) ([]byte, error) {
	session := s.claim.session
	data, err := session.Get(ctx, name)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	generation, number, _ := strings.Cut(string(data[1:min(len(data), 100)]), ",")
	count, noCount := strconv.Atoi(number)
	if data[0] != inParts || noCount != nil || strings.ContainsFunc(generation, func(c rune) bool { return c < '0' || c > 'Z' }) {
		return data[1:], nil
	}
	var sealed []byte
	for i := range count {
		part, err := session.Get(ctx, fmt.Sprintf("%s,%s,%d", name, generation, i))
		if sealed = append(sealed, part...); err != nil || part == nil {
			return sealed, err
		}
	}
	return sealed, nil
}

// Close implements store.Store. The session stays open.
func (s *Store) Close() error { return nil }

var errReadOnly = errors.New("the store is open for reading only")

// Reader returns the records without claiming them, so a leader may be changing them. It sets no damaged record aside.
func (s *Session) Reader(ctx context.Context, format int) (*Store, error) {
	patience, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if err := s.retry(patience, func() error { return s.checkFormat(ctx, format) }); err != nil {
		return nil, err
	}
	return (&Claim{session: s, readOnly: true}).Store(ctx), nil
}
