package stored

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/pins"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/state"
	"github.com/mcpgateway/mcp-gateway/internal/seal"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/upstream/credentials"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
)

// maxAttempts bounds how often a restore starts over because a running gateway has changed the store meanwhile.
const maxAttempts = 10

// Report says what a restore has done.
type Report struct {
	// Written counts the records that the store did not have, or had in another form.
	Written int
	// Skipped names the updates of the configuration that the store has changed since, and keeps as they are.
	Skipped []string
	// Unreadable counts the upstream accounts that were left out because none of the secrets opens them.
	Unreadable int
}

// contents is a backup whose sealed records have all been opened.
type contents struct {
	*Backup
	sealer  *seal.Sealer
	updates *overlay.Backup
}

// open checks that the backup can be read with its own secret or one of cfg's.
func (b *Backup) open(ctx context.Context, cfg *config.Config) (*contents, error) {
	sealer, err := newSealer(cfg, b.State.Secret)
	if err != nil {
		return nil, err
	}
	updates, err := overlay.ReadBackup(ctx, newDraft(&b.State), func() (*seal.Sealer, error) { return sealer, nil })
	if err != nil {
		return nil, fmt.Errorf("the keys and updates cannot be read: %w", err)
	}
	if !b.opensAnything(sealer) {
		return nil, errors.New("the upstream accounts cannot be read; " +
			`if they were stored under another "secret", add that one to "old_secrets"`)
	}
	return &contents{Backup: b, sealer: sealer, updates: updates}, nil
}

// opensAnything tells a wrong secret from a few accounts that a retired secret has left behind. It is true if the
// backup has nothing that is sealed.
func (b *Backup) opensAnything(sealer *seal.Sealer) bool {
	hasSealed := false
	for _, record := range b.State.Records {
		if isOverlays(record) {
			return true // the overlay has opened it
		}
		if !credentials.IsSealed(record) {
			continue
		}
		if _, ok := credentials.Reseal(record, sealer, sealer); ok {
			return true
		}
		hasSealed = true
	}
	return !hasSealed
}

func isOverlays(record store.Record) bool {
	return slices.ContainsFunc(overlay.Tables, func(t store.Table) bool { return t.Name == record.Table })
}

// newSealer returns a sealer that seals as a gateway with cfg does. generated lists the generated secrets that it
// is to open too, of which the first that is not nil seals if cfg has no secret.
func newSealer(cfg *config.Config, generated ...[]byte) (*seal.Sealer, error) {
	var secrets []string
	if cfg.Secret != "" {
		secrets = append(secrets, cfg.Secret)
	}
	for _, secret := range generated {
		if secret != nil {
			secrets = append(secrets, state.SpellSecret(secret))
		}
	}
	if len(secrets) == 0 {
		secrets = append(secrets, rand.Text()) // it opens nothing
	}
	return seal.New([]byte(secrets[0]), append(secrets[1:], cfg.OldSecrets...)...)
}

// Restore adds the backup, but for its folders, to the store that cfg names, all of it or nothing. Gateways may be
// running on that store. It deletes nothing, so a revocation that the store has stays.
func (b *Backup) Restore(ctx context.Context, cfg *config.Config) (Report, error) {
	backup, err := b.open(ctx, cfg)
	if err != nil {
		return Report{}, err
	}
	target, err := state.OpenUnverified(cfg, nil) // a restore is how a lost state is repaired
	if err != nil {
		return Report{}, err
	}
	defer target.Close()
	for range maxAttempts {
		report, err := backup.restoreOnce(ctx, cfg, target.Store)
		if !errors.Is(err, store.ErrChanged) {
			return report, err
		}
	}
	return Report{}, errors.New("the store keeps changing; try again, or stop the gateways first")
}

// FolderReport says what RestoreFolders has done.
type FolderReport struct {
	// Restored counts the folders that were missing or empty.
	Restored int
	// Lacking counts the files and folders that were left out when the backup was taken.
	Lacking int
}

// RestoreFolders puts back the callers' folders of a backup from Read, each whole or not at all. It goes on past one
// that cannot be written, and tells leftOut. It fails where the backup is damaged, with those before that restored.
func (b *Backup) RestoreFolders(ctx context.Context, cfg *config.Config, leftOut func(error)) (FolderReport, error) {
	var report FolderReport
	var err error
	report.Lacking, err = b.eachFolder(func(owned folders.Owned, files folders.Files) error {
		dataDir, err := store.Dir(cfg.DataDir, cfg.Path)
		if err != nil {
			return err
		}
		restored, err := owned.Restore(ctx, dataDir, files)
		if errors.Is(err, errDamaged) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if err != nil {
			leftOut(err)
		}
		if restored {
			report.Restored++
		}
		return nil
	})
	return report, err
}

func (c *contents) restoreOnce(ctx context.Context, cfg *config.Config, target store.Store) (Report, error) {
	base, err := target.Export(ctx)
	if errors.Is(err, store.ErrDamaged) {
		base = new(store.Dump) // Import sets the damaged file aside
	} else if err != nil {
		return Report{}, fmt.Errorf("reading the store: %w", err)
	}

	// A store keeps its own generated secret, since a gateway may be using it. One that needs a secret and has
	// none gets the backup's, or else a new one.
	merged := newDraft(base)
	secret := base.Secret
	if secret == nil && cfg.Secret == "" {
		secret = c.State.Secret
		if secret == nil {
			secret = store.NewSecret()
		}
	}
	sealer, err := newSealer(cfg, secret)
	if err != nil {
		return Report{}, err
	}

	unreadable := c.mergeRecords(merged, sealer)
	// The updates go last: the record that lists the keys must not be written before they are.
	skipped, err := c.updates.Restore(ctx, merged, func() (*seal.Sealer, error) { return sealer, nil })
	if err != nil {
		return Report{}, fmt.Errorf("the store's own keys and updates cannot be read: %w", err)
	}

	changes := &store.Dump{Records: merged.changes(), Quotas: c.State.Quotas, Secret: secret}
	if err := target.Import(ctx, changes, base); err != nil {
		return Report{}, err
	}
	return Report{Written: len(changes.Records), Skipped: skipped, Unreadable: unreadable}, nil
}

// mergeRecords adds the records that are not the overlay's, and returns how many could not be opened.
func (c *contents) mergeRecords(merged *draft, sealer *seal.Sealer) (unreadable int) {
	for _, record := range c.State.Records {
		switch {
		case isOverlays(record):
			continue
		case record.Table == state.Folders.Name:
			continue // it names a volume of the source's
		case record.Table == pins.Table.Name:
			// The backup's pins win: a gateway that started without them has trusted whatever it saw first.
		case merged.get(record.Table, record.Key) != nil:
			continue // the store's own is the later one, such as an account's newer refresh token
		}
		if credentials.IsSealed(record) {
			if credentials.DisconnectedSince(c.Created, record, merged.get) {
				continue
			}
			resealed, ok := credentials.Reseal(record, c.sealer, sealer)
			if !ok {
				unreadable++
				continue
			}
			record = resealed
		}
		merged.set(record)
	}
	return unreadable
}
