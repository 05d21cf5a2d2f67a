// Package sharedcache is where the shared cache keeps its files, and how a node adds one.
package sharedcache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/filesystem"
	"github.com/clew-project/clew/internal/lazy"
)

// The keys that both the nodes and the manager read.
const (
	Prefix      = "yarn.sharedcache."
	UploaderKey = Prefix + "uploader.server.address"
	AdminKey    = Prefix + "admin.address"
)

// Layout is Hadoop's: a file lies in a directory named after its checksum, below one for each of that name's first characters.
type Layout struct {
	Root  *url.URL
	Depth int
}

// ReadLayout reports what is wrong to the reader.
func ReadLayout(config *conf.Config, r *conf.Reader) Layout {
	l := Layout{filesystem.Qualify(config, filesystem.ParseLocation(r.String(Prefix+"root-dir"))), r.Int(Prefix + "nested-level")}
	if l.Root.Path = path.Clean(l.Root.Path); !path.IsAbs(l.Root.Path) || l.Root.Path == "/" {
		r.Fail(Prefix+"root-dir", "an absolute path below the top directory")
	}
	if l.Depth < 1 || l.Depth > 16 {
		r.Fail(Prefix+"nested-level", "1 to 16")
	}
	if key := Prefix + "checksum.algo.impl"; !strings.HasSuffix(r.String(key), ".ChecksumSHA256Impl") {
		r.Fail(key, "Hadoop's ChecksumSHA256Impl")
	}
	return l
}

var keyPattern = lazy.Regexp(`^[0-9a-f]{64}$`)

// IsKey reports whether a text is a checksum, and so safe in a path.
func IsKey(text string) bool { return keyPattern().MatchString(text) }

// Dir is the directory of a key's file.
func (l Layout) Dir(key string) string {
	return path.Join(l.Root.Path, path.Join(strings.Split(key[:l.Depth], "")...), key)
}

// Checksum returns a file's key and size, and copies the file to a writer on the way.
func Checksum(ctx context.Context, files filesystem.FileSystem, name string, copyTo io.Writer) (key string, size int64, _ error) {
	file, err := files.Open(ctx, name)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	sum := sha256.New()
	if size, err = io.Copy(io.MultiWriter(sum, copyTo), file); err != nil {
		return "", 0, fmt.Errorf("%s: %w", name, err)
	}
	return hex.EncodeToString(sum.Sum(nil)), size, nil
}
