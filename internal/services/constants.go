package services

import (
	"net/url"

	"github.com/clew-project/clew/internal/lazy"
)

// Constants are what ${NAME} stands for in commands, variables, files and links.
type Constants map[string]string

var constantPattern = lazy.Regexp(`\$\{[\w-]+\}`)

// Expand leaves any other name for the shell.
func (c Constants) Expand(text string) string {
	return constantPattern().ReplaceAllStringFunc(text, func(found string) string {
		if value, known := c[found[len("${"):len(found)-1]]; known {
			return value
		}
		return found
	})
}

// Constants returns those that are the same for every instance.
func (p Plan) Constants() Constants {
	c := Constants{
		"SERVICE_NAME": p.Name, "USER": p.UserLabel, "DOMAIN": p.Domain,
		"CLUSTER_FS_URI": p.DefaultFS, "CLUSTER_ZK_QUORUM": p.Quorum, "SERVICE_ZK_PATH": p.ZKPath,
	}
	if location, err := url.Parse(p.DefaultFS); err == nil {
		c["CLUSTER_FS_HOST"] = location.Hostname()
	}
	return c
}
