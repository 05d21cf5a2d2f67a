package conf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"github.com/clew-project/clew/internal/lazy"
)

// Limits on one file together with all that it includes.
const (
	maxFileBytes    = 64 << 20
	maxIncludes     = 1000
	maxIncludeDepth = 16
	maxEntityBytes  = 4096
)

var entityPattern = lazy.Regexp(`<!ENTITY\s+(\S+)\s+(?:"([^"]*)"|'([^']*)')\s*>`)

// loader reads one file and those that it includes.
type loader struct {
	dir      string // Hadoop looks on the class path first, which holds the configuration directory
	entries  []entry
	bytes    int // read or expanded so far
	includes int
}

func readFile(dir, path string) ([]entry, error) {
	l := loader{dir: dir}
	err := l.read(path, 0)
	return l.entries, err
}

func (l *loader) read(path string, depth int) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	if l.bytes += len(text); l.bytes > maxFileBytes {
		return fmt.Errorf("%s: more than %d MiB of configuration", path, maxFileBytes>>20)
	}
	p := parser{loader: l, path: path, depth: depth, decoder: NewXMLDecoder(text)}
	p.ampersands = bytes.Count(text, []byte("&"))
	p.decoder.Entity = map[string]string{}
	if err := p.parse(); err != nil {
		line, _ := p.decoder.InputPos()
		if syntax, ok := err.(*xml.SyntaxError); ok { //nolint:errorlint // a wrapped one belongs to an included file
			err = errors.New("not well-formed XML: " + syntax.Msg)
			if p.inValue && syntax.Msg != "invalid UTF-8" { // the other messages may quote the text, which may be a password
				err = errors.New("not well-formed XML in a <value>: close it, write & as &amp; and < as &lt;, and use only declared entities")
			}
		}
		return fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return nil
}

// parser follows Hadoop in looking at element names alone, wherever they are nested.
type parser struct {
	*loader
	path       string
	depth      int
	decoder    *xml.Decoder
	ampersands int

	property    entry
	text        []byte // since the last <name>, <value> or <final> opened
	missingHref string // the open <include>'s target, if absent and no <fallback> has been seen
	sawRoot     bool
	inValue     bool
}

func (p *parser) parse() error {
	for {
		token, err := p.decoder.Token()
		if errors.Is(err, io.EOF) {
			if !p.sawRoot {
				return errors.New("no <configuration> element")
			}
			return nil
		}
		switch t := token.(type) {
		case xml.StartElement:
			err = p.open(t)
		case xml.EndElement:
			err = p.close(t.Name.Local)
		case xml.CharData:
			p.text = append(p.text, t...)
		case xml.Directive:
			err = p.declareEntities(t)
		}
		if err != nil {
			return err
		}
	}
}

func (p *parser) open(element xml.StartElement) error {
	p.sawRoot = true
	line, _ := p.decoder.InputPos()
	switch element.Name.Local {
	case "property":
		p.property = entry{file: p.path, line: line, final: attribute(element, "final") == "true"}
		p.property.written, p.property.raw = attribute(element, "name"), attribute(element, "value")
		p.property.hasValue = p.property.raw != ""
	case "name":
		p.property.line, p.text = line, p.text[:0]
	case "value", "final":
		p.text, p.inValue = p.text[:0], element.Name.Local == "value"
	case "include":
		return p.include(attribute(element, "href"))
	case "fallback":
		if p.missingHref == "" {
			return p.decoder.Skip()
		}
		p.missingHref = ""
	}
	return nil
}

func (p *parser) close(name string) error {
	switch name {
	case "name":
		p.property.written = trim(string(p.text))
	case "value":
		if p.inValue = false; len(p.text) > 0 {
			p.property.raw, p.property.hasValue = string(p.text), true
		}
	case "final":
		p.property.final = string(p.text) == "true"
	case "property":
		if p.property.written != "" {
			p.entries = append(p.entries, p.property)
		}
		p.property = entry{}
	case "include":
		if p.missingHref != "" {
			return fmt.Errorf("the included file %q does not exist, and the include has no fallback", p.missingHref)
		}
	}
	return nil
}

func (p *parser) include(href string) error {
	if href == "" {
		return nil
	}
	if p.includes++; p.includes > maxIncludes || p.depth >= maxIncludeDepth {
		return fmt.Errorf("more than %d includes, or nested over %d deep: does %q include itself?", maxIncludes, maxIncludeDepth, href)
	}
	if u, err := url.Parse(href); err == nil && u.Scheme == "file" {
		href = u.Path + u.Opaque
	} else if err == nil && u.Scheme != "" {
		return fmt.Errorf("an include over %s (%q) is not supported; copy the file beside this one", u.Scheme, href)
	}
	candidates := []string{href}
	if !filepath.IsAbs(href) {
		candidates = []string{filepath.Join(filepath.Dir(p.path), href)}
		if p.dir != "" {
			candidates = []string{filepath.Join(p.dir, href), candidates[0]}
		}
	}
	for _, path := range candidates {
		if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
			return p.read(path, p.depth+1)
		}
	}
	p.missingHref = href
	return nil
}

// declareEntities takes the plain entities of a DOCTYPE. Their text is not expanded again.
func (p *parser) declareEntities(doctype xml.Directive) error {
	longest := 0
	for _, m := range entityPattern().FindAllStringSubmatch(string(doctype), -1) {
		p.decoder.Entity[m[1]] = m[2] + m[3]
		longest = max(longest, len(m[2]+m[3]))
	}
	if p.bytes += longest * p.ampersands; longest > maxEntityBytes || p.bytes > maxFileBytes {
		return fmt.Errorf("an entity is over %d bytes, or they may expand to over %d MiB", maxEntityBytes, maxFileBytes>>20)
	}
	return nil
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
