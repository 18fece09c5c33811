//go:build !linux

package disk

// StartSync leaves everything to Sync.
func (osFile) StartSync(int64, int) error { return nil }
