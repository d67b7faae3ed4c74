package credentials

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
)

// recipientOf says what a user's secret may be sent to. An account is used for no other.
// It has the whole URL, since a query may choose the workspace, and so it is only ever stored sealed.
func recipientOf(cfg *config.Server) string {
	if cfg.Command == "" {
		return cfg.URL
	}
	if hosts := hostsOf(cfg); len(hosts) > 0 {
		return "hosts " + strings.Join(hosts, " ")
	}
	words, _ := packageWords(cfg.Command, cfg.Args)
	return "command " + strings.Join(append([]string{cfg.Command}, words...), "\x00")
}

func hostsOf(cfg *config.Server) (hosts []string) {
	for _, host := range cfg.Credentials.Delivery().Hosts {
		hosts = append(hosts, strings.ToLower(host))
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Recipient names, for a user, what gets their secret. It leaves out whatever may hold another.
func (s *Server) Recipient() string {
	if hosts := hostsOf(&s.config); len(hosts) > 0 {
		return strings.Join(hosts, ", ")
	}
	if s.config.Command != "" {
		return s.config.Name + ", a program that the gateway runs"
	}
	u, err := url.Parse(s.config.URL)
	if err != nil {
		return ""
	}
	return u.Host
}

var (
	// launcherWords may come between a launcher and its package, and take no value that is not the package.
	launcherWords = []string{
		"run", "exec", "dlx", "x", "tool", "container",
		"-y", "--yes", "-q", "--quiet", "-i", "-it", "--rm", "--init", "-m", "-jar", "--",
	}
	packageVersion = regexp.MustCompile(`(.)(@|==|>=|~=)[\w.^~*+-]+$`)
	imageVersion   = regexp.MustCompile(`^(.+?)(:[\w.-]+)?(@sha256:\w+)?$`)
)

// packageWords returns a command's arguments up to its package, script or image, without versions, and the rest.
// A word after an unknown flag may be the flag's value or the package, so it is kept and the search goes on.
// That errs toward having users connect again, and not toward giving their secrets to another program.
func packageWords(program string, args []string) (words, rest []string) {
	version := packageVersion
	if name := filepath.Base(program); name == "docker" || name == "podman" {
		version = imageVersion
	}
	afterFlag := false
	for i, arg := range args {
		if slices.Contains(launcherWords, arg) {
			afterFlag = false
			continue
		}
		words = append(words, version.ReplaceAllString(arg, "$1"))
		isFlag := strings.HasPrefix(arg, "-")
		if !isFlag && !afterFlag {
			return words, args[i+1:]
		}
		afterFlag = isFlag && !strings.Contains(arg, "=")
	}
	return words, nil
}
