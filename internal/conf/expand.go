package conf

import (
	"cmp"
	"os"
	"os/user"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
)

// maxSubstitutions is Hadoop's own bound on the variables in one value.
const maxSubstitutions = 20

var variablePattern = lazy.Regexp(`\$\{[^}$ ]+\}`)

// expand replaces ${name} from left to right and trims the result. As in Hadoop, it stops at the first name that is
// not defined, and a value that refers to itself stays as written. It is false if the value does not settle.
func (c *Config) expand(raw string) (string, bool) {
	text := raw
	for range maxSubstitutions {
		at := variablePattern().FindStringIndex(text)
		if at == nil {
			return trim(text), true
		}
		reference := text[at[0]:at[1]]
		value, ok := c.variable(reference[2 : len(reference)-1])
		if !ok {
			return trim(text), true
		}
		if strings.Contains(value, reference) {
			return trim(raw), true
		}
		text = text[:at[0]] + value + text[at[1]:]
	}
	return trim(raw), false
}

// trim removes what Java's String.trim does.
func trim(s string) string { return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' }) }

func (c *Config) variable(name string) (string, bool) {
	if spec, ok := strings.CutPrefix(name, "env."); ok {
		if value, ok := environmentVariable(spec); ok {
			return value, true
		}
	} else if value := systemProperty(name); value != "" {
		return value, true
	}
	s, ok := c.unexpanded(name)
	return s.Raw, ok
}

// environmentVariable reads NAME, NAME-fallback (if unset) or NAME:-fallback (if unset or empty).
func environmentVariable(spec string) (string, bool) {
	name, fallback, hasFallback := strings.Cut(spec, "-")
	if !hasFallback {
		return os.LookupEnv(name)
	}
	name, emptyIsUnset := strings.CutSuffix(name, ":")
	if value, ok := os.LookupEnv(name); ok && (value != "" || !emptyIsUnset) {
		return value, true
	}
	return fallback, true
}

// systemProperty gives the Java properties that files refer to: the JVM's own, and those that Hadoop's scripts pass.
func systemProperty(name string) string {
	switch name {
	case "user.name":
		if u, err := user.Current(); err == nil {
			return u.Username
		}
		return os.Getenv("USER")
	case "user.home":
		return os.Getenv("HOME")
	case "user.dir":
		dir, _ := os.Getwd() // without one, the variable stays undefined
		return dir
	case "java.io.tmpdir":
		return "/tmp"
	case "file.separator":
		return "/"
	case "path.separator":
		return ":"
	case "hadoop.home.dir":
		return os.Getenv("HADOOP_HOME")
	case "yarn.home.dir":
		return os.Getenv("HADOOP_YARN_HOME")
	case "hadoop.log.dir", "yarn.log.dir":
		return cmp.Or(os.Getenv("YARN_LOG_DIR"), os.Getenv("HADOOP_LOG_DIR"))
	}
	return ""
}
