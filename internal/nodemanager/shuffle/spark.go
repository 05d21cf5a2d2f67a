package shuffle

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
)

// maxExecutors bounds the executors that one application may have had on this node.
const maxExecutors = 100_000

var (
	shuffleBlockPattern = lazy.Regexp(`^shuffle_(\d+)_(\d+)_(\d+)(?:_(\d+))?$`)
	blockFilePattern    = lazy.Regexp(`^(rdd|shuffle)_[\w.]+$`)
)

// spark serves the shuffle files and cached blocks of Spark's executors, also after they have exited.
type spark struct {
	log          *slog.Logger
	authenticate bool
	apps         sync.Map // of model.AppID to *sparkApp
	indexes      cache[location, []byte]
}

type sparkApp struct {
	App
	secret string

	mu        sync.Mutex
	executors map[string]*executor
}

// executor says where one executor keeps its blocks. It never changes.
type executor struct {
	app     App
	dirs    []string // as it gave them
	roots   []location
	subdirs int32
}

func newSpark(config *conf.Config, log *slog.Logger) (service, error) {
	r := config.Reader()
	for _, key := range []string{"spark.network.crypto.enabled", "spark.network.sasl.serverAlwaysEncrypt", "spark.ssl.rpc.enabled"} {
		if r.Bool(key) {
			r.Fail(key, "false, as clew's spark_shuffle does not encrypt")
		}
	}
	const sizeKey = "spark.shuffle.service.index.cache.size"
	size := strings.TrimSuffix(strings.ToLower(r.String(sizeKey)), "b")
	digits := strings.TrimRight(size, "kmg")
	bytes, err := strconv.ParseUint(digits, 10, 31)
	if err != nil {
		r.Fail(sizeKey, "a size such as 100m")
	}
	bytes <<= map[string]int{"k": 10, "m": 20, "g": 30}[size[len(digits):]]
	s := &spark{log: log, authenticate: r.Bool("spark.authenticate"), indexes: cache[location, []byte]{limit: int64(bytes)}}
	return s, r.Err()
}

func (*spark) meta(int) []byte { return []byte{} }

// admit takes the application's secret, which newer releases of Spark may wrap in JSON.
func (s *spark) admit(app App, data []byte) error {
	var wrapped struct {
		Secret string `json:"secret"`
	}
	if json.Unmarshal(data, &wrapped) != nil {
		wrapped.Secret = string(data)
	}
	// The secret may change with each attempt, and the executors of the last are then of no use.
	if known, found := s.apps.LoadOrStore(app.ID, &sparkApp{App: app, secret: wrapped.Secret}); found && known.(*sparkApp).secret != wrapped.Secret {
		s.apps.Store(app.ID, &sparkApp{App: app, secret: wrapped.Secret})
	}
	return nil
}

func (s *spark) forget(app model.AppID) { s.apps.Delete(app) }

func (s *spark) app(name string) (*sparkApp, error) {
	id, err := model.ParseAppID(name)
	if err != nil {
		return nil, err
	}
	known, found := s.apps.Load(id)
	if !found {
		return nil, fmt.Errorf("%s has started no container here with spark.shuffle.service.enabled, or has ended", id)
	}
	return known.(*sparkApp), nil
}

func (a *sparkApp) register(name string, dirs []string, subdirs int32) error {
	e := &executor{app: a.App, dirs: dirs, subdirs: subdirs}
	for _, dir := range dirs {
		root, inside := a.holding(dir)
		if !inside {
			return fmt.Errorf("%.300q is not inside the application's local directories", dir)
		}
		e.roots = append(e.roots, root)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(dirs) == 0 || subdirs <= 0 || len(a.executors) >= maxExecutors {
		return fmt.Errorf("an executor needs directories and subdirectories, and an application has at most %d on a node", maxExecutors)
	}
	if a.executors == nil {
		a.executors = map[string]*executor{}
	}
	a.executors[name] = e
	return nil
}

// holding finds the directory that holds a path. Spark gives paths with their links resolved.
func (a App) holding(dir string) (location, bool) {
	for _, own := range a.Dirs {
		resolved, _ := filepath.EvalSymlinks(own) // a failed disk holds nothing
		for _, root := range []string{own, resolved} {
			if name, err := filepath.Rel(root, dir); err == nil && filepath.IsLocal(name) {
				return location{own, name}, true
			}
		}
	}
	return location{}, false
}

func (a *sparkApp) executor(name string) (*executor, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if e := a.executors[name]; e != nil {
		return e, nil
	}
	// Spark's words
	return nil, fmt.Errorf("Executor is not registered (appId=%s, execId=%.100s)", a.ID, name)
}

// file finds a block's file as Spark's disk block manager does, by the Java hash of its name.
func (e *executor) file(name string) location {
	hash := int32(0)
	for _, c := range []byte(name) {
		hash = 31*hash + int32(c)
	}
	if hash == math.MinInt32 {
		hash = 0
	}
	hash = max(hash, -hash)
	root := e.roots[hash%int32(len(e.roots))]
	return location{root.dir, path.Join(root.name, fmt.Sprintf("%02x", hash/int32(len(e.roots))%e.subdirs), name)}
}

// block names a cached block by its file, or else the partitions from start up to end of one map's output.
type block struct {
	file       string
	mapID      int64
	shuffle    int32
	start, end int32
}

func parseBlock(id string) (block, error) {
	if strings.HasPrefix(id, "rdd_") && blockFilePattern().MatchString(id) {
		return block{file: id}, nil
	}
	parts := shuffleBlockPattern().FindStringSubmatch(id)
	if parts == nil {
		return block{}, fmt.Errorf("%.200q is neither a shuffle block nor a cached one", id)
	}
	var b block
	_, err := fmt.Sscan(strings.Join(parts[1:4], " "), &b.shuffle, &b.mapID, &b.start)
	if b.end = b.start + 1; parts[4] != "" && err == nil {
		_, err = fmt.Sscan(parts[4], &b.end)
	}
	return b, err
}

// open returns the block's file, positioned at the block, and the block's length.
func (s *spark) open(e *executor, b block) (*os.File, int64, error) {
	if b.file != "" {
		return e.app.open(e.file(b.file))
	}
	name := fmt.Sprintf("shuffle_%d_%d_0", b.shuffle, b.mapID)
	at := e.file(name + ".index")
	index, err := s.indexes.get(at, func() ([]byte, int, error) {
		index, err := e.app.readIndex(at)
		return index, len(index), err
	})
	if err != nil {
		return nil, 0, err
	}
	if b.start < 0 || b.end < b.start || int(b.end) >= len(index)/8 {
		return nil, 0, fmt.Errorf("%s has no partitions %d to %d", name, b.start, b.end)
	}
	offset := numberAt(index, int(b.start))
	length := numberAt(index, int(b.end)) - offset
	file, err := e.app.openSegment(segment{e.file(name + ".data"), offset, length})
	return file, length, err
}

func (e *executor) remove(files []string) (removed int, err error) {
	for _, name := range files {
		if !blockFilePattern().MatchString(name) {
			return removed, fmt.Errorf("%.200q is not the file of a block", name)
		}
		at := e.file(name)
		if err := e.app.within(at.dir, func(root *os.Root) error { return root.Remove(at.name) }); err == nil {
			removed++
		} else if !errors.Is(err, os.ErrNotExist) {
			return removed, err
		}
	}
	return removed, nil
}
