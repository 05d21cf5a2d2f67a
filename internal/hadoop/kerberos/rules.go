package kerberos

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
)

// Rules turn principals into user names, as hadoop.security.auth_to_local says. The zero value has no rule.
type Rules struct {
	rules []rule
	realm string // the one that DEFAULT accepts
	mit   bool   // a name may keep its / and @, and one that no rule fits stays as it is
}

type rule struct {
	text       string
	components int // 0 for DEFAULT
	format     string
	filter     *regexp.Regexp
	from       *regexp.Regexp
	to         string
	all, lower bool
}

// maxRules is far above the few hundred of a cluster that trusts many realms.
const maxRules = 10_000

var (
	ruleSyntax = lazy.Regexp(`^(?:DEFAULT|RULE:\[(?P<count>\d+):(?P<format>[^\]]*)\]` +
		`(?P<filter>\([^)]*\))?(?P<edit>s/(?P<from>[^/]*)/(?P<to>[^/]*)/(?P<all>g)?)?)/?(?P<lower>L)?`)
	parameter = lazy.Regexp(`\$\d*`)
	// A replacement is written as in Java: $1 is a group, and a backslash quotes what follows it.
	replacementPart = lazy.Regexp(`\\.|\$\d|\$\{\w+\}|\$`)
)

// ParseRules reads rules that are parted by white space.
func ParseRules(text, defaultRealm string, mit bool) (Rules, error) {
	rules := Rules{realm: defaultRealm, mit: mit}
	for text = strings.TrimSpace(text); text != ""; {
		number := len(rules.rules) + 1
		found := ruleSyntax().FindStringSubmatch(text)
		if number > maxRules {
			return Rules{}, fmt.Errorf("there are more than %d rules", maxRules)
		} else if found == nil {
			return Rules{}, fmt.Errorf("rule %d, %.100q, is neither DEFAULT nor like RULE:[1:$1@$0](.*@EXAMPLE.COM)s/@.*//", number, strings.Fields(text)[0])
		}
		r, err := newRule(found)
		if err != nil {
			return Rules{}, fmt.Errorf("rule %d, %.100q: %w", number, found[0], err)
		}
		rules.rules, text = append(rules.rules, r), strings.TrimSpace(text[len(found[0]):])
	}
	return rules, nil
}

func newRule(found []string) (r rule, err error) {
	part := func(name string) string { return found[ruleSyntax().SubexpIndex(name)] }
	r = rule{text: found[0]}
	if part("count") == "" {
		return r, nil
	}
	r.format, r.all, r.lower = part("format"), part("all") != "", part("lower") != ""
	if r.components, err = strconv.Atoi(part("count")); err != nil || r.components == 0 {
		return r, fmt.Errorf("no principal has %s components", part("count"))
	}
	for _, used := range parameter().FindAllString(r.format, -1) {
		if n, err := strconv.Atoi(used[1:]); err != nil || n > r.components {
			return r, fmt.Errorf("%s is not one of $0 to $%d", used, r.components)
		}
	}
	if part("filter") != "" {
		if r.filter, err = regexp.Compile("^" + part("filter") + "$"); err != nil {
			return r, err
		}
	}
	if part("edit") != "" {
		r.to = replacementPart().ReplaceAllStringFunc(part("to"), goReplacement)
		r.from, err = regexp.Compile(part("from"))
	}
	return r, err
}

func goReplacement(part string) string {
	switch {
	case part == `\$` || part == "$":
		return "$$"
	case part[0] == '\\':
		return part[1:]
	case len(part) == 2:
		return "${" + part[1:] + "}"
	}
	return part
}

// ShortName returns the user that a principal stands for. A name with neither host nor realm is one already.
func (rules Rules) ShortName(principal string) (string, error) {
	name, err := ParseName(principal)
	if err != nil || name.Host == "" && name.Realm == "" {
		return name.Service, err
	}
	for _, r := range rules.rules {
		user, fits := r.apply(name, rules.realm)
		switch {
		case !fits:
			continue
		case user == "" || !rules.mit && strings.ContainsAny(user, "/@"):
			return "", fmt.Errorf("the rule %s of hadoop.security.auth_to_local turns %s into %q, which is no user name", r.text, principal, user)
		case r.lower:
			return strings.ToLower(user), nil
		}
		return user, nil
	}
	if rules.mit {
		return principal, nil
	}
	return "", fmt.Errorf("no rule of hadoop.security.auth_to_local applies to %s", principal)
}

func (r rule) apply(name Name, defaultRealm string) (user string, fits bool) {
	if r.components == 0 {
		return name.Service, name.Realm == defaultRealm
	}
	parts := append([]string{name.Realm}, name.wire().NameString...)
	if len(parts) != r.components+1 {
		return "", false
	}
	user = parameter().ReplaceAllStringFunc(r.format, func(used string) string {
		n, _ := strconv.Atoi(used[1:]) // newRule has checked it
		return parts[n]
	})
	switch {
	case r.filter != nil && !r.filter.MatchString(user):
		return "", false
	case r.from == nil:
	case r.all:
		user = r.from.ReplaceAllString(user, r.to)
	default:
		if at := r.from.FindStringSubmatchIndex(user); at != nil {
			user = user[:at[0]] + string(r.from.ExpandString(nil, r.to, user, at)) + user[at[1]:]
		}
	}
	return user, true
}
