package job

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/clew-project/clew/internal/client"
	"github.com/clew-project/clew/internal/filesystem"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/lazy"
)

// maxCommand keeps the shell text, which is passed as one argument, under Linux's limit of 128 KiB for that.
const maxCommand = 120 << 10

var variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)

// launchContext leaves the files that are given by URL to remoteFile.
func (j Job) launchContext(remoteFile func(name, path string) (*pb.StringLocalResourceMap, error)) (*pb.ContainerLaunchContext, error) {
	command, err := shellText(j.Env, j.Command)
	if err != nil {
		return nil, err
	}
	launch := &pb.ContainerLaunchContext{Command: []string{command}}
	taken := map[string]string{}
	for _, path := range j.Files {
		name := filepath.Base(path)
		if other, clash := taken[name]; clash {
			return nil, fmt.Errorf("--file %s and --file %s would both be called %s in the container", other, path, name)
		}
		taken[name] = path
		var file *pb.StringLocalResourceMap
		if isURL(path) {
			file, err = remoteFile(name, path)
		} else {
			file, err = localFile(name, path, pb.LocalResourceVisibility_APPLICATION)
		}
		if err != nil {
			return nil, fmt.Errorf("--file: %w", err)
		}
		launch.LocalResources = append(launch.LocalResources, file)
	}
	return launch, j.addImage(launch, remoteFile)
}

// shellText returns the launch command that runs args with env. The variables are set here and not in the
// launch context, whose values a node expands.
func shellText(env, args []string) (string, error) {
	var text strings.Builder
	text.WriteString(client.ToLogs)
	for _, entry := range env {
		name, value, found := strings.Cut(entry, "=")
		if !found || !variableName().MatchString(name) {
			return "", fmt.Errorf("--env %q is not NAME=VALUE with a name of letters, digits and underscores", name)
		}
		text.WriteString(" && export " + name + "=" + literal(value))
	}
	text.WriteString(" && exec --")
	for _, arg := range args {
		text.WriteString(" " + literal(arg))
	}
	if text.Len() > maxCommand {
		return "", fmt.Errorf("the command and its --env take %d bytes once quoted, over the limit of %d; put long text in a --file",
			text.Len(), maxCommand)
	}
	return text.String(), nil
}

// literal returns a word that is s again after a node has replaced {{ }}, <LOG_DIR> and the like in it, put it
// between double quotes, and had the result evaluated by bash. It is $'…', with the risky bytes in hexadecimal.
func literal(s string) string {
	var word strings.Builder
	word.WriteString(`\$'`)
	for _, b := range []byte(s) {
		if b < ' ' || b > '~' || strings.IndexByte("'\"\\$`{}<!", b) >= 0 {
			fmt.Fprintf(&word, `\\x%02x`, b)
		} else {
			word.WriteByte(b)
		}
	}
	return word.String() + "'"
}

// localFile describes a file that a node copies from the same path, and links into the container under name.
func localFile(name, path string, visibility pb.LocalResourceVisibility) (*pb.StringLocalResourceMap, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return client.LocalResource(name, &url.URL{Scheme: "file", Path: path}, info, visibility)
}

func isURL(path string) bool { return strings.Contains(path, "://") }

// describe is localFile for a URL.
func (s storage) describe(ctx context.Context, name, path string) (*pb.StringLocalResourceMap, error) {
	location := filesystem.Qualify(s.config, filesystem.ParseLocation(path))
	store, err := filesystem.Open(s.config, location, filesystem.As(s.user))
	if err != nil {
		return nil, err
	}
	defer store.Close()
	info, err := store.Stat(ctx, location.Path)
	if err != nil {
		return nil, err
	}
	return client.LocalResource(name, location, info, pb.LocalResourceVisibility_APPLICATION)
}
