package stored

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/state"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/internal/wholefile"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
)

// Backup is all of a gateway's state that must last. Its callers' folders are never in memory: one from Take reads
// them as it is written, and one from Read as it is restored.
type Backup struct {
	head
	// dataDir, owned and unlisted are set by Take.
	dataDir  string
	owned    []folders.Owned
	unlisted []error
	// rest is set by Read, and has the parts after the head.
	rest *partReader
}

// Take reads a backup from the store that cfg names. Gateways may be running on it.
func Take(ctx context.Context, cfg *config.Config) (*Backup, error) {
	// A state that has been lost is refused here, so that an empty backup never replaces a good one.
	source, err := state.Open(cfg, nil)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	created := time.Now().UTC()
	dump, err := source.Store.Export(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	b := &Backup{head: head{Format: fileFormat, Created: created, State: *dump}}
	if b.dataDir, err = store.Dir(cfg.DataDir, cfg.Path); err == nil {
		b.owned, b.unlisted = folders.Lasting(b.dataDir)
		b.FoldersFollow = len(b.owned)+len(b.unlisted) > 0
	}
	// A backup that could not be restored is found out now, and not on the day that it is needed.
	opened, err := b.open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := source.Witness(opened.updates.Lineage()); err != nil {
		return nil, err
	}
	return b, nil
}

// CheckPlace refuses a path at which a confined server or a pack could read a backup. It passes "".
func CheckPlace(cfg *config.Config, path string) error {
	absolute, err := filepath.Abs(path)
	if path == "" || err != nil {
		return err
	}
	folder := filepath.Dir(absolute)
	if server := snapshot.ReaderOf(cfg, folder); server != "" {
		return fmt.Errorf("the server %q could read a backup in %s; choose another folder", server, folder)
	}
	return nil
}

// Write encodes the backup. It goes on past a file or folder of a caller's that cannot be read, and tells leftOut.
func (b *Backup) Write(ctx context.Context, w io.Writer, leftOut func(error)) error {
	return b.write(ctx, newPartWriter(w, nil), leftOut)
}

// WholeSuffix ends the name under which a whole backup is kept when one that lacks something takes its place.
const WholeSuffix = ".whole"

// WriteFile is Write to a file that only its owner can read, and also leaves out a folder that the disk has no room
// for. The file appears finished or not at all, and replaces only an earlier backup. It reports whether it has kept
// that one, under WholeSuffix.
func (b *Backup) WriteFile(ctx context.Context, path string, leftOut func(error)) (kept bool, err error) {
	if err := checkReplaceable(path); err != nil {
		return false, err
	}
	err = wholefile.Replace(path, func(draft *os.File) error {
		parts := newPartWriter(draft, draft)
		if err := b.write(ctx, parts, leftOut); err != nil {
			return err
		}
		if parts.leftOut == 0 || !isWhole(path) {
			return nil
		}
		// It may have the only copy of what is left out now.
		if err := checkReplaceable(path + WholeSuffix); err != nil {
			return err
		}
		kept = true
		return os.Rename(path, path+WholeSuffix)
	})
	return kept, err
}

// isWhole reports whether a file is a backup that is not damaged, and lacks nothing.
func isWhole(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	b, err := Read(file)
	if err != nil {
		return false
	}
	leftOut, err := b.eachFolder(func(folders.Owned, folders.Files) error { return nil })
	return err == nil && leftOut == 0
}

// checkReplaceable keeps a slip such as "gateway backup gateway.yaml" from destroying a file.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(path)) // a missing folder may be a volume that is not mounted
		return err
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf(`%s is not a file; name one, or "-" for standard output`, path)
	}
	if info.Size() == 0 {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := Read(file); err != nil {
		return fmt.Errorf("%s exists and is left alone, since %w; choose another name, or remove it", path, err)
	}
	return nil
}
