// Package overlay keeps the changes that operators make to a running gateway. It lays them over the
// configuration file, stores them, and keeps them the same on every replica.
package overlay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/internal/seal"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Evidence keeps a trace of revocations outside the store, for when a file meets a store that lacks them.
type Evidence interface {
	// Witness is as in store.Store.
	Witness(store.Lineage) error
	NoteRevoked(file *config.Config, ring *keyring.Ring)
	// CheckRevoked refuses a file that would bring back a revoked caller, other than one that served has.
	CheckRevoked(file, served *config.Config, ring *keyring.Ring) error
}

// Options connect an Overlay to the rest of the gateway.
type Options struct {
	Store    keyring.Store
	Sealer   func() (*seal.Sealer, error)
	Evidence Evidence
	Logger   *slog.Logger
	// Check compiles a configuration and starts nothing. It leaves out the faults that stop only one server.
	Check func(*config.Config) error
	// Extend adds what the program has registered to a shallow copy of a configuration.
	Extend func(*config.Config) error
	// Apply serves a configuration. On an error it has changed nothing.
	Apply func(*config.Config) error
	// OnRevoke is called after each change, to end what revoked keys and blocked people have.
	OnRevoke func()
	// Command marks a gateway that a command runs for itself. Its file may not be the one that is
	// served, so it never records in the store that the file has overtaken an update.
	Command bool
}

// Overlay makes the running configuration from the file and the stored updates.
type Overlay struct {
	options Options
	log     *slog.Logger
	ring    *keyring.Ring
	// writer is this Overlay's name in a store.Lineage.
	writer string

	// updating is held to read or change what is stored, and applying, after it, to replace the layers.
	updating, applying sync.Mutex
	// checked is the last file that was held against the Evidence, or nil before the store has been read.
	// The applying lock guards it.
	checked *config.Config
	// known is the latest set, whose keys the ring holds. It differs from that of the layers only if it cannot be applied.
	known  atomic.Pointer[updateSet]
	layers atomic.Pointer[Layers]
	// incoming are the layers that are being applied, if any are.
	incoming atomic.Pointer[Layers]
	// unread is set while the store may hold a change that is not in force here.
	unread atomic.Bool
	// fileIsNew is set until the store knows what the present file has overtaken.
	fileIsNew atomic.Bool

	// changed wakes Follow.
	changed chan struct{}
}

// New returns an Overlay of a file. Nothing is read or applied until Start.
func New(file *config.Config, options Options) *Overlay {
	o := &Overlay{
		options: options, log: cmp.Or(options.Logger, slog.Default()), ring: keyring.New(), writer: rand.Text()[:12],
		changed: make(chan struct{}, 1),
	}
	o.options.OnRevoke = func() {
		options.OnRevoke()
		options.Evidence.NoteRevoked(o.Layers().file, o.ring)
	}
	o.known.Store(new(updateSet))
	o.layers.Store(&Layers{file: file, set: o.known.Load(), keys: o.ring.Callers()})
	return o
}

// Start reads the stored updates and applies the first configuration. A store that cannot be
// read does not fail it: Err then refuses requests, and Follow logs the reason and tries again.
func (o *Overlay) Start(ctx context.Context) error {
	file := o.Layers().file
	if err := o.firstRead(ctx, file); err != nil {
		o.unread.Store(true)
	} else if err := o.awaitWitnessed(ctx, file); err != nil {
		return err
	}
	if err := o.apply(file, o.known.Load()); err != nil {
		return err
	}
	o.recordOvertaken(false)
	return nil
}

// Updated returns a file's configuration with its stored updates, and applies nothing.
// Of the options it uses only Store, Sealer and Check.
func Updated(ctx context.Context, file *config.Config, options Options) (*config.Config, error) {
	o := New(file, options)
	set, err := o.load(ctx)
	if err != nil {
		return nil, err
	}
	layers := &Layers{file: file, set: set, keys: o.ring.Callers()}
	return layers.merge(options.Check, nil)
}

var errUnread = wire.Errorf(wire.CodeUnavailable,
	"the gateway cannot read or apply its stored configuration; its log says why")

// Err refuses requests while the gateway might be missing a revocation. It is cheap enough for every call.
func (o *Overlay) Err() error {
	if o.unread.Load() {
		return errUnread
	}
	return nil
}

// Layers returns the file and the updates that are in force.
func (o *Overlay) Layers() *Layers { return o.layers.Load() }

// Reload replaces the file. On an error nothing has changed.
func (o *Overlay) Reload(file *config.Config) error {
	running := o.Layers().config
	if (file.TLS.CertFile == "") != (running.TLS.CertFile == "") {
		return errors.New("turning tls on or off needs a restart")
	}
	file = new(*file)
	if kept := file.KeepRestartOnly(running); len(kept) > 0 {
		o.log.Warn("these settings change only at a restart", "keys", strings.Join(kept, ", "))
	}
	sameKeys := !keyring.MayDepart(o.Layers().file, file)
	if err := o.apply(file, nil); err != nil {
		return err
	}
	o.recordOvertaken(sameKeys)
	return nil
}

// Reapply applies the same file and updates again, for when Extend has something new to add.
func (o *Overlay) Reapply() error { return o.apply(nil, nil) }

// adopt puts in force a set that is stored, and whose keys the ring holds.
func (o *Overlay) adopt(set *updateSet) error {
	o.known.Store(set)
	if err := o.options.Evidence.Witness(set.Writers); err != nil {
		o.unread.Store(true)
		return err
	}
	o.applying.Lock()
	now := o.Layers()
	if err := o.checkRevoked(now.file); err != nil {
		o.applying.Unlock()
		o.unread.Store(true)
		return err
	}
	o.checked = now.file
	onlyKeysDiffer := now.set.sameUpdates(set) && !now.keys.Outdated()
	if onlyKeysDiffer {
		next := *now
		next.set = set
		o.layers.Store(&next)
	}
	o.applying.Unlock()

	var err error
	if !onlyKeysDiffer {
		err = o.apply(nil, set)
	}
	o.unread.Store(err != nil)
	if now.set != set {
		o.options.OnRevoke()
	}
	return err
}

func (o *Overlay) checkRevoked(file *config.Config) error {
	if file == o.checked {
		return nil
	}
	return o.options.Evidence.CheckRevoked(file, o.checked, o.ring)
}

// apply serves a file with a set of updates. Where either is nil, the present one stays.
func (o *Overlay) apply(file *config.Config, set *updateSet) error {
	o.applying.Lock()
	defer o.applying.Unlock()
	old := o.Layers()
	next := &Layers{file: cmp.Or(file, old.file), set: cmp.Or(set, old.set), keys: old.keys}
	// Until the store has been read nobody is served, and adopt makes this check.
	isRead := o.checked != nil || !o.unread.Load()
	if isRead {
		if err := o.checkRevoked(next.file); err != nil {
			return err
		}
	}
	cfg, err := o.compose(next, nil)
	if err != nil {
		return err
	}
	o.incoming.Store(next)
	defer o.incoming.Store(nil)
	if err := o.options.Apply(cfg); err != nil {
		return err
	}
	o.layers.Store(next)
	if isRead {
		o.checked = next.file
	}

	for _, s := range next.skipped {
		if s.closed {
			o.log.Error("an update no longer fits the file, so its entry is closed until it is corrected or reset", "update", s.String())
		} else {
			o.log.Warn("an update and a later edit of the file disagree", "update", s.String())
		}
	}
	if file != nil {
		o.options.Evidence.NoteRevoked(file, o.ring)
		for _, warning := range next.keys.RevokedInFile() {
			o.log.Warn(warning)
		}
	}
	return nil
}

// compose returns the whole configuration that the layers give, if it may replace the running one.
func (o *Overlay) compose(layers *Layers, fitted *decoded) (*config.Config, error) {
	cfg, err := layers.merge(o.options.Check, fitted)
	if err != nil {
		return nil, err
	}
	running := o.Layers().config
	if running != nil && len(running.Tenants) > 0 && len(cfg.Tenants) == 0 {
		return nil, errors.New("it has no tenants, and a reload never opens access; restart the gateway if that is meant")
	}
	if err := o.options.Extend(cfg); err != nil {
		return nil, err
	}
	return cfg, nil
}
