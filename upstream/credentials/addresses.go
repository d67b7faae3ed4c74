package credentials

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
)

// A command that can connect anywhere sends its user's secret where its arguments and environment say. So an account
// is tied to whatever in them looks like an address. The rest may change, such as a log level or a shared password.
// A doubtful word counts: that has users connect again, and gives their secrets to nobody.

var (
	// urlPattern finds scheme://[user@]rest, and captures the scheme and the rest.
	urlPattern = regexp.MustCompile(`([\w+.-]+)://(?:[^/?#]*@)?(.+)$`)
	// hostPattern matches [user@]host[:port][/path], and captures the host and the port.
	hostPattern = regexp.MustCompile(`^(?:[^/]*@)?([\pL\pN_.-]+|\[[\w:.%]+\])(:\d+)?(?:[/:].*)?$`)
	domainName  = regexp.MustCompile(`^[^.].*\.(\pL{2,}|xn--[\w-]+)\.?$|^localhost$`)
	// addressSetting matches a flag or variable whose value is an address however it looks, as in DB_HOST=primary.
	addressSetting = regexp.MustCompile(
		`(?i)(host|hostname|server|endpoint|domain|addr|address|proxy|site|instance|url|uri|([-_]|^|pg)port)s?$|^-h$`)
	// settingPattern matches NAME=VALUE, --name=VALUE and --env=NAME=VALUE, and captures the name and the value.
	settingPattern = regexp.MustCompile(`^(?:([\w.-]+)=)+(.*)$`)
)

// addressesOf returns the addresses in a command's arguments and environment, a line each. Stored accounts have it,
// so a change in what it finds has users connect again.
func addressesOf(cfg *config.Server) string {
	if cfg.Command == "" || len(hostsOf(cfg)) > 0 {
		return ""
	}
	var found []string
	_, rest := packageWords(cfg.Command, cfg.Args)
	for i, arg := range cfg.Args {
		flag := ""
		if i > 0 && strings.HasPrefix(cfg.Args[i-1], "-") && !strings.HasPrefix(arg, "-") {
			flag = cfg.Args[i-1]
		}
		mayBeImage := i < len(cfg.Args)-len(rest)
		found = append(found, addressesIn(flag, arg, mayBeImage)...)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Env)) {
		// The name counts, since a program that misses its variable connects to its default.
		for _, address := range addressesIn(name, cfg.Env[name], false) {
			found = append(found, name+"="+address)
		}
	}
	return strings.Join(found, "\n")
}

// addressesIn returns those in the value of a flag or variable, which may be a list, JSON or a shell's command.
func addressesIn(setting, value string, mayBeImage bool) (found []string) {
	if strings.EqualFold(setting, "no_proxy") {
		return nil
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n,;\"'{}()", r) }
	for _, word := range strings.FieldsFunc(value, isSeparator) {
		name := setting
		if parts := settingPattern.FindStringSubmatch(word); parts != nil {
			name, word = parts[1], parts[2]
		}
		address := addressIn(word, mayBeImage)
		isVersion := strings.HasPrefix(word, "=") // as in mcp-server==1.4.2
		if address == "" && !isVersion && addressSetting.MatchString(name) {
			address = word
		}
		if address != "" {
			found = append(found, address)
		}
	}
	return found
}

// addressIn returns a URL or a host without its user and password, or "" for any other word.
func addressIn(word string, mayBeImage bool) string {
	if parts := urlPattern.FindStringSubmatch(word); parts != nil {
		scheme, rest := parts[1], parts[2]
		if strings.HasPrefix(scheme, "git+") {
			rest = packageVersion.ReplaceAllString(rest, "$1")
		}
		return scheme + "://" + rest
	}
	if _, err := netip.ParseAddr(word); err == nil {
		return word
	}
	parts := hostPattern.FindStringSubmatch(word)
	if parts == nil {
		return ""
	}
	host, port := strings.ToLower(parts[1]), parts[2]
	_, notIP := netip.ParseAddr(strings.Trim(host, "[]"))
	// The tag in postgres:16 is no port.
	if notIP == nil || domainName.MatchString(host) || port != "" && !mayBeImage {
		return host + port
	}
	return ""
}
