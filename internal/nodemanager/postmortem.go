package nodemanager

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/nodemanager/account"
)

const (
	exitNotExecutable = 126
	exitSIGKILL       = 128 + int(syscall.SIGKILL)

	maxCrashReports     = 4
	maxCrashReportBytes = 1 << 20
)

// examine records what only the node can see of a process that failed by itself, before its directory goes.
func (c *container) examine(code int) {
	if kills := c.recentOOMKills(); kills > 0 && code == exitSIGKILL {
		c.record.add(model.ContainerEvent{Kind: model.EventKernelOOM, OOMKills: kills})
	}
	if code == exitNotExecutable {
		c.examineCommand()
	}
	if err := c.account.Do(c.keepCrashReports); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		c.log.Warn("cannot keep a JVM's crash report", "error", err)
	}
}

func (c *container) keepCrashReports() error {
	root, err := account.OpenRoot(c.workDir)
	if err != nil {
		return err
	}
	defer root.Close()
	names, err := fs.Glob(root.FS(), "hs_err_pid*.log")
	for _, name := range names[:min(len(names), maxCrashReports)] {
		err = errors.Join(err, c.keepCrashReport(root, name))
	}
	return err
}

func (c *container) keepCrashReport(root *os.Root, name string) error {
	report, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer report.Close()
	if info, err := report.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	kept, err := c.createLog(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(kept, io.LimitReader(report, maxCrashReportBytes))
	return errors.Join(err, kept.Close())
}

var deniedCommand = lazy.Regexp(`([^\s:][^:\n]*): Permission denied`)

// examineCommand describes the file that the shell could not execute.
func (c *container) examineCommand() {
	for _, name := range []string{stderrName, c.latestErrorLog()} {
		tail, _ := c.logs.Tail(name, c.node.stderrTail) // a log that cannot be read names no file
		for _, denied := range slices.Backward(deniedCommand().FindAllStringSubmatch(tail, -1)) {
			if c.describeCommand(denied[1]) == nil {
				return
			}
		}
	}
}

func (c *container) describeCommand(path string) error {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.workDir, path)
	}
	var info fs.FileInfo
	mount := "that allows execution"
	if err := c.account.Do(func() (err error) {
		if info, err = os.Stat(path); mountedNoExec(path) {
			mount = "mounted noexec"
		}
		return err
	}); err != nil {
		return err
	}
	c.record.add(model.ContainerEvent{Kind: model.EventNotExecutable, Message: fmt.Sprintf("%s has mode %04o and owner uid %d, on a file system %s",
		path, info.Mode().Perm(), info.Sys().(*syscall.Stat_t).Uid, mount)})
	return nil
}
