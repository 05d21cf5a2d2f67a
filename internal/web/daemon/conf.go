package daemon

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/web/rest"
)

const sensitiveKey = "hadoop.security.sensitive-config-keys"

// ConfigEntry is a key in force. If it is Hidden, its Value and Raw are both Redacted.
type ConfigEntry struct {
	conf.Setting
	Hidden bool
}

// Redacted stands for a secret.
const Redacted = "<redacted>"

// ConfigEntries lists every key that has a value, defaults included, in order. It hides the value of a key that matches
// hadoop.security.sensitive-config-keys or alwaysSecret, a value that matches secretValue, and one that takes in either as a variable.
func ConfigEntries(config *conf.Config) []ConfigEntry {
	settings := config.Settings()
	for _, key := range conf.Keys() {
		if setting, has := config.Get(key.Name); has && !config.IsSet(key.Name) && !strings.Contains(key.Name, "*") {
			settings = append(settings, setting)
		}
	}
	slices.SortFunc(settings, func(a, b conf.Setting) int { return strings.Compare(a.Key, b.Key) })
	s := secrets{config: config, patterns: secretKeys(config.Reader()), known: map[string]bool{}}
	entries := make([]ConfigEntry, len(settings))
	for i, setting := range settings {
		if entries[i] = (ConfigEntry{setting, s.has(setting.Key)}); entries[i].Hidden {
			entries[i].Value, entries[i].Raw = Redacted, Redacted
		}
	}
	return entries
}

// alwaysSecret matches what an operator's own list may miss, and what Hadoop's does: the logins to ZooKeeper, and credentials among the containers' variables.
var alwaysSecret = lazy.Regexp(`(?i)(password|secret|secret\.key|session\.token|postgresql\.url)$|[.-](zk|zookeeper)[.-]auth$|^clew\.nodemanager\.env\..*(secret|passw|token|credential|key)`)

// secretValue matches a secret inside another key's value: among a JVM's options or a container's variables, in a URL, or in an ACL of ZooKeeper's.
var secretValue = lazy.Regexp(`(?i)(password|passwd|secret|secret[._](access_)?key|session[._]token)\s*=|://[^/\s,@]*:[^/\s,@]+@|\bdigest:[^:\s]+:`)

// secretKeys hides everything in place of a pattern that it cannot read.
func secretKeys(r *conf.Reader) (patterns []*regexp.Regexp) {
	for expression := range strings.FieldsFuncSeq(r.String(sensitiveKey), func(c rune) bool { return c == ',' || unicode.IsSpace(c) }) {
		pattern, err := regexp.Compile("(?i)" + expression)
		if err != nil {
			r.Fail(sensitiveKey, "regular expressions ("+err.Error()+")")
			pattern = regexp.MustCompile("")
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

type secrets struct {
	config   *conf.Config
	patterns []*regexp.Regexp
	known    map[string]bool
}

func (s secrets) has(key string) bool {
	secret, known := s.known[key]
	if known {
		return secret
	}
	s.known[key] = false // variables may lead back here
	secret = alwaysSecret().MatchString(key) || slices.ContainsFunc(s.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(key) })
	setting, _ := s.config.Get(key)
	secret = secret || secretValue().MatchString(setting.Value)
	for _, variable := range strings.Split(setting.Raw, "${")[1:] {
		// A name that is itself made of variables could be any key.
		name, _, closed := strings.Cut(variable, "}")
		name, _, _ = strings.Cut(name, ":")
		secret = secret || !closed || s.has(name)
	}
	s.known[key] = secret
	return secret
}

type property struct {
	Key    string `json:"key" xml:"name"`
	Value  string `json:"value" xml:"value"`
	Final  bool   `json:"isFinal" xml:"final"`
	Source string `json:"resource" xml:"source"`
}

// serveConf answers in XML unless asked for JSON, unlike the REST routes.
func (d *Daemon) serveConf(w http.ResponseWriter, r *http.Request) error {
	name, asJSON := r.URL.Query().Get("name"), strings.Contains(r.Header.Get("Accept")+r.URL.Query().Get("format"), "json")
	var reply struct {
		XMLName xml.Name   `json:"-" xml:"configuration"`
		All     []property `json:"properties,omitempty" xml:"property"`
		One     *property  `json:"property,omitempty" xml:"-"`
	}
	for _, entry := range d.entries() {
		if entry.Hidden && !asJSON {
			entry.Value = "******"
		}
		if name == "" || name == entry.Key {
			reply.All = append(reply.All, property{entry.Key, entry.Value, entry.Final, filepath.Base(entry.File)})
		}
	}
	contentType, encode := "text/xml; charset=utf-8", xml.Marshal
	if len(reply.All) == 0 {
		return rest.NotFound.Errorf("Property %.200s not found", name)
	} else if asJSON {
		if contentType, encode = rest.JSON, json.Marshal; name != "" {
			reply.All, reply.One = nil, &reply.All[0]
		}
	}
	body, err := encode(reply)
	if err == nil {
		if !asJSON { // one property a line, for grep
			body = []byte(xml.Header + strings.NewReplacer("<property>", "\n<property>", "</configuration>", "\n</configuration>").Replace(string(body)))
		}
		rest.Send(w, r, http.StatusOK, contentType, body)
	}
	return err
}
