package sandbox

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
	"github.com/mcpgateway/mcp-gateway/upstream/process/grants"
)

// Status says how a server's processes are confined. It is for the operator.
type Status struct {
	Confined bool `json:"confined"`
	// Detail names what confines them, or says why nothing does.
	Detail string `json:"detail"`
	// Writable are the paths that the config grants for writing.
	Writable []string `json:"writable,omitempty"`
	// Withheld says where the config's paths are not granted whole.
	Withheld []string `json:"withheld,omitempty"`
	// Refused says what they were lately refused, or probably were, and which line grants it.
	Refused []string `json:"refused,omitempty"`
}

// Status describes the latest process.
func (l *Launcher) Status() Status {
	status := Status{Refused: l.hints.all()}
	switch latest := l.latest.Load(); {
	case l.server.RunsContainer():
		status.Detail = "it is left to its container"
	case l.sandbox == nil && l.server.Sandbox == nil:
		status.Detail = `access is open, and it has no "sandbox"`
	case l.sandbox == nil:
		status.Detail = `it has "sandbox: false"`
	case latest == nil:
		status.Detail = "no process has started yet"
	case latest.skipped != nil:
		status.Detail = "its sandbox is optional, and " + latest.skipped.Error()
	default:
		status.Confined = true
		status.Detail = latest.kernel.String()
		status.Writable = latest.grants.Writable
		status.Withheld = latest.withheld()
	}
	return status
}

func (c *confinement) withheld() (notes []string) {
	if c == nil || c.grants == nil {
		return nil
	}
	for _, w := range c.grants.Withheld {
		what := map[grants.Reason]string{grants.IsHidden: "read", grants.IsReadOnly: "change"}[w.Reason]
		switch {
		case w.Reason == grants.IsUntrustedLink:
			notes = append(notes, fmt.Sprintf("%s is not granted: it leads through the link %s, in a folder that a "+
				"server can write. Name the link's target instead", w.Asked, w.Path))
		case grants.Within(w.Asked, w.Path):
			notes = append(notes, fmt.Sprintf("it may not %s %s, whatever its config names", what, w.Asked))
		default:
			notes = append(notes, fmt.Sprintf("%s holds %s, which it may not %s. It gets what lay around that when it "+
				"started, and can add or remove nothing in the folders that lead there", w.Asked, w.Path, what))
		}
	}
	return notes
}

// report logs what is new about how the server is confined.
func (l *Launcher) report(c *confinement) {
	before := l.latest.Swap(c)
	if c.skipped != nil && before == nil {
		l.log.Warn("the server runs unconfined, since its sandbox is optional", "reason", c.skipped)
	}
	known := before.withheld()
	for _, note := range c.withheld() {
		if !slices.Contains(known, note) {
			l.log.Info("the sandbox withholds a path", "note", note)
		}
	}
}

// maxHints is how many refusals the status keeps.
const maxHints = 10

type hints struct {
	mu     sync.Mutex
	latest []string
}

func (h *hints) add(hint string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.latest = append(slices.DeleteFunc(h.latest, func(other string) bool { return other == hint }), hint)
	h.latest = h.latest[max(len(h.latest)-maxHints, 0):]
}

func (h *hints) all() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.latest)
}

func (l *Launcher) noteRefusal(owner Owner, address string) {
	address = fmt.Sprintf("%.300s", address)
	hint := fmt.Sprintf(`it was refused %q; "sandbox: {network: [%[1]q]}" allows that`, address)
	if l.sandbox == nil || l.sandbox.Network == nil {
		hint = fmt.Sprintf("it was refused %q, which is denied, is one of the gateway's own services, "+
			"or is another confined process's port", address)
	}
	l.refuse(owner, address, hint)
}

func (l *Launcher) noteDirectRefusal(owner Owner, to netip.AddrPort, restricted bool) {
	hint := fmt.Sprintf(`it was refused %v, which has the port of one of the gateway's own services or servers, or `+
		`is a cloud's metadata service. If it needs that, name it in "args" or "env", as in "NEEDED_HOST: '%[1]v'"`, to)
	if restricted {
		hint = fmt.Sprintf("it was refused a direct connection to %v; %s", to, proxyAdvice)
	}
	l.refuse(owner, to.String(), hint)
}

func (l *Launcher) notePortRefusal(owner Owner, to netip.AddrPort) {
	l.refuse(owner, to.String(), fmt.Sprintf("it was refused %v, which another confined process has open; no line "+
		"grants that. Run a service that processes share outside the sandbox", to))
}

const (
	proxyAdvice = `with "network", it must use the proxy in HTTPS_PROXY. If it cannot, remove "network"`
	udpHint     = "it was refused UDP, as a DNS query needs; " + proxyAdvice
)

func (l *Launcher) refuse(owner Owner, address, hint string) {
	l.hints.add(hint)
	if l.host.OnRefusal != nil {
		l.host.OnRefusal(owner, address)
	}
}

// These are how Node, Python, Go and the C library word a failure, in lower case.
var (
	missingFile = []string{"enoent", "no such file"}
	fileFailure = append([]string{
		"eacces", "eperm", "erofs", "permission denied", "not permitted", "read-only file", "cannot find module",
		"cannot find package", "unable to open database", "readonly database",
	}, missingFile...)
	nameFailure  = []string{"eai_again", "enotfound", "name resolution", "service not known", "dial udp", "resolve host"}
	writeFailure = []string{"writ", "mkdir", "creat", "renam", "unlink", "remove", "chmod", "read-only", "readonly"}
)

// mentions is not a regular expression, since some servers log every call.
func mentions(text string, phrases []string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

var absolutePath = regexp.MustCompile(`(?:^|[\s'"\x60(=]|file://)(/[^\s'"\x60\\:,)]+)`)

// Observe looks in a line of a process's output, or in an error that it returns, for signs of a refusal.
// It returns the hint that it has added to the status, if any.
func (l *Launcher) Observe(text string) string {
	if l.sandbox == nil {
		return ""
	}
	var hint string
	switch {
	case l.sandbox.Network != nil && mentions(text, nameFailure):
		hint = udpHint
	case mentions(text, fileFailure):
		hint = l.fileHint(text)
	}
	if hint != "" {
		l.hints.add(hint)
	}
	return hint
}

func (l *Launcher) fileHint(text string) string {
	granted := new(grants.Grants)
	if latest := l.latest.Load(); latest != nil {
		granted = latest.grants
	}
	if granted == nil {
		return "" // it is not confined after all
	}
	if strings.Contains(text, " database") {
		return `it was probably refused a database's journal; "sandbox: {write: [FOLDER]}" grants the folder of the database`
	}
	// An error names its file last, after the program or the source line that it comes from.
	for _, match := range slices.Backward(absolutePath.FindAllStringSubmatch(text, -1)) {
		if hint := l.pathHint(granted, grants.Real(match[1]), text); hint != "" {
			return hint
		}
	}
	return ""
}

func (l *Launcher) pathHint(granted *grants.Grants, path, text string) string {
	packages, _ := l.dataFolder("packages") // without a data directory, no process has started
	run, _ := l.dataFolder("run")
	inHome := strings.HasPrefix(path, run+"/home-") || folders.InHome(filepath.Dir(run), path)
	info, err := os.Stat(path)
	switch {
	case mentions(text, missingFile) && inHome:
		return fmt.Sprintf(`it found no %q in its home folder, which starts empty; name the file in "env"`,
			filepath.Base(path))
	case mentions(text, missingFile) || grants.WithinAny(path, granted.Write) || grants.Within(path, run) || inHome:
		return ""
	case grants.Within(path, packages):
		return fmt.Sprintf(`it was probably refused writing %q beside its own program, which its callers share; `+
			`point it at a file under ${callerDir} in "env" or "args"`, filepath.Base(path))
	case grants.WithinAny(path, granted.Hidden):
		return fmt.Sprintf("it was probably refused %q, which is the gateway's own or is denied; no line grants that", path)
	case grants.WithinAny(path, granted.ReadOnly):
		return fmt.Sprintf("it was probably refused writing %q, which is a program or the system's; no line grants that", path)
	case grants.WithinAny(path, granted.Writable):
		return fmt.Sprintf("it was probably refused writing %q, in a folder that also holds a program or the gateway's "+
			"files; no line grants that, so have it write in a subfolder or under ${callerDir}", path)
	case strings.HasPrefix(path, "/proc/"):
		return fmt.Sprintf(`it was probably refused %q; "sandbox: {read: [/proc]}" grants it`, path)
	case err == nil && !mentions(text, writeFailure) && !grants.WithinAny(path, granted.Read):
		return fmt.Sprintf(`it was probably refused reading %q; "sandbox: {read: [%[1]q]}" grants it`, path)
	}
	folder := path
	if err != nil || !info.IsDir() {
		folder = filepath.Dir(path)
	}
	return fmt.Sprintf(`it was probably refused writing %q; "sandbox: {write: [%q]}" grants it`, path, folder)
}

// Explain returns what to add to the error of a process that has failed, given the last hint that it gave.
func (l *Launcher) Explain(hint string) string {
	if latest := l.latest.Load(); latest == nil || latest.grants == nil {
		return ""
	}
	if hint == "" {
		return `it runs confined; if it works with "sandbox: false", grant what it needs under "sandbox"`
	}
	return hint
}
