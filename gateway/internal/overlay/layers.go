package overlay

import (
	"fmt"
	"slices"
	"sync"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
)

// Layers are a file and the updates that lie over it, at one moment.
type Layers struct {
	file *config.Config
	set  *updateSet
	keys *keyring.Callers

	// merge sets the rest, and puts the keys under that configuration.
	skipped []skippedUpdate
	config  *config.Config
	// problems returns the warnings of config. Decoding is most of what a dry run costs, so they are kept.
	problems func() []config.Problem
}

// decoded is a configuration and its warnings.
type decoded struct {
	config   *config.Config
	problems []config.Problem
}

// skippedUpdate is an update that does not fit the file, or that the file has overtaken.
type skippedUpdate struct {
	Place
	why string
	// closed reports that a placeholder, which allows nothing, runs in place of its entry.
	closed bool
}

func (s skippedUpdate) String() string { return fmt.Sprintf("%v: %s", s.Place, s.why) }

// Callers returns the keys and users that work under the layers.
func (l *Layers) Callers() *keyring.Callers { return l.keys }

// Config returns the whole configuration that the layers give. It must not be changed.
func (l *Layers) Config() *config.Config { return l.config }

func (l *Layers) base() *base { return newBase(l.file, l.set.Updates, l.keys) }

// merge returns the file with its updates, and without its revoked callers.
// fitted is nil, or what fileWith has returned for all the updates.
func (l *Layers) merge(check func(*config.Config) error, fitted *decoded) (*config.Config, error) {
	cfg, err := l.mergeUpdates(check, fitted)
	if err != nil {
		return nil, err
	}
	closed := map[string]string{}
	for _, s := range l.skipped {
		if s.closed && s.Section == tenantsSection {
			closed[s.Name] = s.String()
		}
	}
	l.config, l.keys = cfg, l.keys.Under(l.file, cfg, closed, l.committedTenants())
	return cfg, nil
}

// mergeUpdates returns the file with its updates, and notes those that it skips. An update that no longer
// fits closes its entry and no more, since else nobody could reach the gateway to take it back.
func (l *Layers) mergeUpdates(check func(*config.Config) error, fitted *decoded) (_ *config.Config, err error) {
	l.skipped = nil
	l.problems = sync.OnceValue(func() []config.Problem {
		_, problems, _ := l.base().decode() // an error is reported as skipped
		return problems
	})
	updates := l.set.Updates
	if len(updates) == 0 {
		return new(*l.file), nil
	}
	b := l.base()
	for _, u := range updates {
		_, disagreements := b.applicable(u)
		for _, why := range disagreements {
			l.skipped = append(l.skipped, skippedUpdate{Place: u.Place, why: why})
		}
	}
	if fitted == nil {
		fitted, err = l.fileWith(updates, check)
	}
	if err == nil {
		l.problems = func() []config.Problem { return fitted.problems }
		return fitted.config, nil
	}

	// Each update is tried with the later ones closed, so that one that does not fit spoils no other.
	var fitting []Update
	for _, u := range updates {
		fitting = append(fitting, u.placeholder())
	}
	most, _ := l.fileWith(fitting, check)
	if most == nil {
		return nil, err
	}
	for i, u := range updates {
		fitting[i] = u
		with, err := l.fileWith(fitting, check)
		if err != nil {
			fitting[i] = u.placeholder()
			l.skipped = append(l.skipped, skippedUpdate{Place: u.Place, why: err.Error(), closed: true})
			continue
		}
		most = with
	}
	return most.config, nil
}

func (l *Layers) fileWith(updates []Update, check func(*config.Config) error) (*decoded, error) {
	cfg, problems, err := newBase(l.file, updates, l.keys).decode()
	if err != nil {
		return nil, err
	}
	cfg.KeepRestartOnly(l.file)
	if err := check(cfg); err != nil {
		return nil, err
	}
	return &decoded{cfg, problems}, nil
}

// endOvertaken returns set with the parts that the file has overtaken ended for good, also in the
// updates that an undo would bring back. It is set itself if nothing that is in force has been overtaken.
func (o *Overlay) endOvertaken(set *updateSet) *updateSet {
	l := o.Layers()
	b := newBase(l.file, set.Updates, l.keys)
	if slices.ContainsFunc(set.Updates, func(u Update) bool { return !equal(u, b.endOvertaken(u)) }) {
		set = set.successor()
		set.Updates, set.History = slices.Clone(set.Updates), slices.Clone(set.History)
		for i, u := range set.Updates {
			set.Updates[i] = b.endOvertaken(u)
		}
		for i, c := range set.History {
			set.History[i].Before = b.endOvertaken(c.Before)
		}
	}
	set, b.keys = o.commitKeys(b, set)
	return o.endOvertakenKeys(b, set)
}

func (l *Layers) warnings() []string {
	var all []string
	for _, p := range l.problems() {
		all = append(all, p.Message)
	}
	return append(all, l.keys.RevokedInFile()...)
}

// IsClosed reports whether an entry is closed, because its update no longer fits the file.
func (l *Layers) IsClosed(at Place) bool {
	return slices.ContainsFunc(l.skipped, func(s skippedUpdate) bool { return s.closed && s.Place == at })
}

// Skipped names the updates that no longer fit the file, or that it has overtaken, and says why.
// If tenants are given, it is only about those.
func (l *Layers) Skipped(tenants ...string) []string {
	return l.skippedAt(func(at Place) bool {
		return len(tenants) == 0 || at.Section == tenantsSection && slices.Contains(tenants, at.Name)
	})
}

func (l *Layers) skippedAt(matches func(Place) bool) (all []string) {
	for _, s := range l.skipped {
		if matches(s.Place) {
			all = append(all, s.String())
		}
	}
	return all
}

// Names returns the entries of a named section.
func (l *Layers) Names(section string) []string { return l.base().names(section) }

// FileTenant returns a tenant as the file has it.
func (l *Layers) FileTenant(name string) (config.Tenant, bool) { return findTenant(l.file, name) }
