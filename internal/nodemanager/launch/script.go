// Package launch writes the script that sets a container's environment and runs its command.
package launch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
)

// addOpensVariable stands in for <ADD_OPENS>. Hadoop decides by its own JVM; the script looks at the container's.
const addOpensVariable = "CLEW_ADD_OPENS"

const addOpensValue = `$(! /usr/bin/env grep -Eqs '^JAVA_VERSION=.(1[7-9]|[2-9][0-9])' "$JAVA_HOME/release" || echo ` +
	`--add-opens=java.base/java.lang=ALL-UNNAMED --add-exports=java.base/sun.net.dns=ALL-UNNAMED ` +
	`--add-exports=java.base/sun.net.util=ALL-UNNAMED)`

var (
	namePattern      = lazy.Regexp(`^[A-Za-z_]\w*$`)
	referencePattern = lazy.Regexp(`\$\{?[#!]?([A-Za-z_]\w*)`)
)

// Policy is what the operator adds to every container's environment.
type Policy struct {
	Defaults   map[string]string // literal values that the application may replace
	Admin      map[string]string // shell text, appended with a colon to the application's value
	PathPrefix string            // put in front of PATH
}

// Script is one container's launch.
type Script struct {
	Policy
	Fixed   map[string]string // literal values that the application cannot replace
	Env     map[string]string // the application's: shell text, evaluated between double quotes
	Command []string          // shell text, evaluated between double quotes and then again as a command
	LogDir  string
	// ShellVariable names the variable that has the shell's path. It is set for a script that runs in an image.
	ShellVariable string
}

// Render returns the bash script. Applications quote for exactly this layout, so their text goes in unescaped.
func (s Script) Render() []byte {
	markers := strings.NewReplacer("<LOG_DIR>", s.LogDir, "<CPS>", ":", "<ADD_OPENS>", "${"+addOpensVariable+"}", "{{", "$", "}}", "")
	command := markers.Replace(strings.Join(s.Command, " "))
	env := s.environment(markers)
	mentionsOpens := func(text string) bool { return strings.Contains(text, addOpensVariable) }
	if mentionsOpens(command) || slices.ContainsFunc(slices.Collect(maps.Values(env)), mentionsOpens) {
		env[addOpensVariable] = addOpensValue
	}

	shell, options := "/bin/bash", "set -o pipefail -e"
	if s.ShellVariable != "" {
		shell, options = `"$`+s.ShellVariable+`"`, "set -e; ! (set -o pipefail) 2>/dev/null || set -o pipefail"
	}
	script := fmt.Appendf(make([]byte, 0, 4096), "#!/bin/bash\n%s\n", options)
	for _, name := range slices.Sorted(maps.Keys(s.Defaults)) {
		if s.ShellVariable != "" && namePattern().MatchString(name) { // an image's own JAVA_HOME or PATH stands
			script = fmt.Appendf(script, `[ -n "${%s+set}" ] || `, name)
		}
		script = fmt.Appendf(script, "export %s=%s\n", safeName(name), quote(s.Defaults[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Fixed)) {
		script = fmt.Appendf(script, "export %s=%s\n", safeName(name), quote(s.Fixed[name]))
	}
	script = append(script, "export JVM_PID=\"$$\"\n"...)
	for _, name := range inDependencyOrder(env) {
		script = fmt.Appendf(script, "export %s=\"%s\"\n", safeName(name), env[name])
	}
	if s.PathPrefix != "" {
		script = fmt.Appendf(script, "export PATH=%s\":$PATH\"\n", quote(s.PathPrefix))
	}
	return fmt.Appendf(script, "exec %s -c \"%s\"\n", shell, command)
}

func (s Script) environment(markers *strings.Replacer) map[string]string {
	env := make(map[string]string, len(s.Env)+len(s.Admin))
	for name, value := range s.Env {
		env[name] = markers.Replace(value)
	}
	for name, value := range s.Admin {
		value = markers.Replace(value)
		own, set := env[name]
		if set && slices.Contains(references(value), name) {
			value = strings.NewReplacer("${"+name+"}", own, "$"+name, own).Replace(value)
		} else if set {
			value = own + ":" + value
		}
		env[name] = value
	}
	maps.DeleteFunc(env, func(name, _ string) bool {
		_, fixed := s.Fixed[name]
		return fixed || name == "JVM_PID"
	})
	return env
}

// inDependencyOrder puts each variable after those that it mentions. In a cycle, the first name by alphabet goes last.
func inDependencyOrder(env map[string]string) []string {
	ordered := make([]string, 0, len(env))
	seen := make(map[string]bool, len(env))
	var visit func(string)
	visit = func(name string) {
		value, defined := env[name]
		if !defined || seen[name] {
			return
		}
		seen[name] = true
		for _, other := range references(value) {
			visit(other)
		}
		ordered = append(ordered, name)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		visit(name)
	}
	return ordered
}

func references(text string) []string {
	var names []string
	for _, match := range referencePattern().FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// safeName quotes what is no variable's name, so that bash refuses it by name and runs none of it.
func safeName(name string) string {
	if namePattern().MatchString(name) {
		return name
	}
	return quote(name)
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
