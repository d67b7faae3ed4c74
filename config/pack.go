package config

import (
	"cmp"
	"errors"
	"net"
	"net/mail"
	"os"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

const (
	defaultMaxFileSize = 16 << 20
	defaultMaxCopySize = 256 << 20
	defaultMaxBodySize = 4 << 20
	// defaultMaxRecording is above the 25 MB that OpenAI takes.
	defaultMaxRecording = 32 << 20
)

// Pack configures the core and filesystem packs, and the files of the media pack.
type Pack struct {
	// AllowedPaths are absolute. A relative path in a call starts from the first.
	AllowedPaths []string
	ReadOnly     bool
	// MaxFileSize bounds what one call holds in memory, and MaxCopySize what it streams.
	MaxFileSize, MaxCopySize int

	// AllowedHosts are "host", "*.domain" or "*", each with or without a port.
	AllowedHosts []string
	// MaxBodySize bounds what httpGet reads.
	MaxBodySize int
	// SMTP has no Host if it is not set.
	SMTP SMTP
	// AllowedRecipients are "name@domain", "*@domain" or "*", in lower case.
	AllowedRecipients []string
}

// SMTP is the server that sendEmail hands its messages to.
type SMTP struct {
	Host               string
	Port               int
	Username, Password string
	From               string
	TLS                MailTLS
	CAFile             string
}

// MailTLS says how a connection to an SMTP server is secured.
type MailTLS string

// The ways to secure it.
const (
	MailStartTLS    MailTLS = "starttls"
	MailImplicitTLS MailTLS = "implicit"
	MailNoTLS       MailTLS = "none"
)

func (p *Pack) filesystemFields() []field {
	return []field{
		{"allowed_paths", visible,
			"The folders that the filesystem or media pack may use. A relative path in a call starts from the first.",
			into(&p.AllowedPaths, atLeastOne(oneOrList(kind[string]{textSchema, readFolder})))},
		{"read_only", visible, "For the filesystem pack: leaves out the tools that write.",
			into(&p.ReadOnly, boolean)},
		{"max_file_size", visible,
			"The most of a file that one call reads, writes or edits. Default: 16MiB, or in the media pack 32MiB.",
			into(&p.MaxFileSize, byteSize)},
		{"max_copy_size", visible,
			"For the filesystem pack: the most that one call copies, zips, unzips or searches, and the size at " +
				"which appends stop. Default: 256MiB.",
			into(&p.MaxCopySize, byteSize)},
	}
}

func (p *Pack) coreFields() []field {
	return []field{
		{"allowed_hosts", visible,
			`Where httpGet or the media pack may fetch from, as a host, "*.example.com" or "*", with or without a port.`,
			into(&p.AllowedHosts, oneOrList(quoted(textSchema, parseFetchHost)))},
		{"max_body_size", visible, "The largest body that is fetched. Default: 4MiB, or in the media pack 32MiB.",
			into(&p.MaxBodySize, byteSize)},
		{"smtp", parent, "For the core pack: the mail server of sendEmail.",
			into(&p.SMTP, record((*SMTP).fields, (*SMTP).finish, "host", "from"))},
		{"allowed_recipients", visible,
			`For the core pack: whom sendEmail may write to, as an address, "*@example.com" or "*".`,
			into(&p.AllowedRecipients, oneOrList(quoted(textSchema, parseRecipient)))},
	}
}

// mediaFields are the keys that the media pack shares with the other two.
func (p *Pack) mediaFields() []field {
	return slices.DeleteFunc(append(p.filesystemFields(), p.coreFields()...), func(f field) bool {
		return !slices.Contains([]string{"allowed_paths", "max_file_size", "allowed_hosts", "max_body_size"}, f.key)
	})
}

// packFields are the keys of both packs.
func (s *serverEntry) packFields() []field {
	return append(s.Pack.filesystemFields(), s.Pack.coreFields()...)
}

// readPack reads the keys of s.Builtin, and returns them.
func (s *serverEntry) readPack(v value) []field {
	s.Pack = Pack{MaxFileSize: defaultMaxFileSize, MaxCopySize: defaultMaxCopySize, MaxBodySize: defaultMaxBodySize}
	if s.Builtin == BuiltinFilesystem {
		readKnown(v, s.Pack.filesystemFields())
		v.require([]string{"allowed_paths"})
		return s.Pack.filesystemFields()
	}
	ok := v.r.succeeds(func() { readKnown(v, s.Pack.coreFields()) })
	if ok && (s.Pack.SMTP.Host == "") != (len(s.Pack.AllowedRecipients) == 0) {
		v.warnf(`does not list sendEmail, which needs both "smtp" and "allowed_recipients"; add the other`)
	}
	return s.Pack.coreFields()
}

// readFolder only warns of a missing folder, since a file is often checked on another machine.
func readFolder(v value) (string, bool) {
	path, ok := readPath(v)
	if !ok {
		return "", false
	}
	if v.r.opts.NoSecrets {
		return path, true // this is not the machine that will serve it
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		v.warnf("is %q, which is not a folder on this machine; calls that use it will fail", path)
	}
	return path, ok
}

func parseFetchHost(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	hasPort := err == nil
	if !hasPort {
		host = text
	}
	var badHost error
	if host != "*" {
		host, badHost = parseAllowedHost(host)
	}
	switch {
	case badHost != nil || hasPort && !isPort(port):
		return "", errors.New(`write it like api.example.com, "*.example.com" or localhost:3000, with no scheme or path`)
	case hasPort:
		return net.JoinHostPort(host, port), nil
	}
	return host, nil
}

func parseRecipient(text string) (string, error) {
	text = strings.ToLower(text)
	if strings.HasPrefix(text, "@") {
		text = "*" + text
	}
	if text == "*" {
		return text, nil
	}
	address, err := mail.ParseAddress(text)
	if err != nil || address.Address != text || strings.Contains(strings.TrimPrefix(text, "*@"), "*") {
		return "", errors.New(`use an address, "*@example.com" for a whole domain, or "*" for anyone`)
	}
	return text, nil
}

func (m *SMTP) fields() []field {
	return []field{
		{"host", visible, "The server's name or address.", into(&m.Host, checked(checkMailHost))},
		{"port", visible, "Its port. Default: 587, or 465 with implicit TLS, or 25 with none.",
			into(&m.Port, integer(1, 65535))},
		{"tls", visible,
			"How the connection is secured; it never falls back to plain text. Default: starttls, or implicit on port 465.",
			into(&m.TLS, oneOf(MailStartTLS, MailImplicitTLS, MailNoTLS))},
		{"ca_file", visible, "A PEM file of certificate authorities, trusted in place of the system's.",
			into(&m.CAFile, caFile)},
		{"username", hidden,
			"The name to sign in with. With tls: none, it is accepted only for a loopback host.",
			into(&m.Username, nonEmptyText)},
		{"password", hidden,
			"Its password, usually from a variable. It is masked in results and logs.",
			into(&m.Password, nonEmptyText)},
		{"from", visible, "The sender of every message.", into(&m.From, checked(checkSender))},
	}
}

func (m *SMTP) finish(v value) {
	if m.Port == 465 {
		m.TLS = cmp.Or(m.TLS, MailImplicitTLS)
	}
	m.TLS = cmp.Or(m.TLS, MailStartTLS)
	m.Port = cmp.Or(m.Port, map[MailTLS]int{MailStartTLS: 587, MailImplicitTLS: 465, MailNoTLS: 25}[m.TLS])
	if (m.Username == "") != (m.Password == "") {
		v.errorf(`needs both "username" and "password"; give both, or neither`)
	}
	if m.Password != "" && m.TLS == MailNoTLS && !weburl.IsLoopback(strings.ToLower(m.Host)) {
		v.errorf(`would send its password in plain text; use starttls or implicit for "tls"`)
	}
}

func checkMailHost(host string) error {
	if !isIP(host) && !hostName.MatchString(host) {
		return errors.New(`is not a host name; write it like smtp.example.com, and put the port in "port"`)
	}
	return nil
}

func checkSender(text string) error {
	if _, err := mail.ParseAddress(text); err != nil {
		return errors.New(`is not an address; write it like gateway@example.com or "Gateway <gateway@example.com>"`)
	}
	return nil
}
