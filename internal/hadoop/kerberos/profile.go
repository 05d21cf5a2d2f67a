package kerberos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/lazy"
)

const maxConfigFiles = 256

// profile is the settings of krb5.conf and of the files that it includes, in the order in which they were read.
// The library's own parser knows no includes and no inner blocks, and refuses values that distributions ship.
type profile struct {
	settings []setting
	files    int
}

// setting is a line of a section, or of a block such as a realm's. Blocks within blocks are left out.
type setting struct {
	section, block, key, value string
	place                      string // file:line
}

var (
	includedName = lazy.Regexp(`^([\w-]+|[^.].*\.conf)$`)
	directive    = lazy.Regexp(`^(include|includedir|module)\s+([^=\s].*)$`)
	comment      = lazy.Regexp(`(^|\s)[#;].*`)
)

func (p *profile) read(path string) error {
	if p.files++; p.files > maxConfigFiles {
		return fmt.Errorf("%s: more than %d files are included", path, maxConfigFiles)
	}
	text, err := conf.ReadText(path)
	if err != nil {
		return err
	}
	var section string
	var blocks []string
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(comment().ReplaceAllString(line, ""))
		key, value, isSetting := strings.Cut(line, "=")
		key, value = strings.Trim(key, " \t*"), strings.TrimSpace(value)
		place := fmt.Sprintf("%s:%d", path, i+1)
		switch found := directive().FindStringSubmatch(line); {
		case found != nil:
			if err := p.follow(found[1], found[2]); err != nil {
				return err
			}
		case strings.HasPrefix(line, "["):
			section, _, _ = strings.Cut(strings.ToLower(line[1:]), "]")
			blocks = nil
		case section == "" || line == "" || line == "{":
		case line[0] == '}' && len(blocks) > 0:
			blocks = blocks[:len(blocks)-1]
		case !isSetting:
			return fmt.Errorf("%s: the line is not of the form key = value", place)
		case value == "{" || value == "": // the brace may be on the next line
			blocks = append(blocks, key)
		case len(blocks) < 2:
			p.settings = append(p.settings, setting{section, strings.Join(blocks, ""), key, strings.Trim(value, `"*`), place})
		}
	}
	return nil
}

func (p *profile) follow(kind, path string) error {
	switch kind {
	case "include":
		return p.read(path)
	case "module":
		return fmt.Errorf("the settings come from the module %s, and only files can be read", path)
	}
	entries, err := os.ReadDir(path)
	for i := 0; err == nil && i < len(entries); i++ {
		if includedName().MatchString(entries[i].Name()) && !entries[i].IsDir() {
			err = p.read(filepath.Join(path, entries[i].Name()))
		}
	}
	return err
}
