package storage

// IsFounding reports whether BeginFounding was called on this directory, and EndFounding was not.
func (d *Dir) IsFounding() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.label.Founding
}

// BeginFounding is NoteZooKeeper for a single broker whose metadata is still on its way there.
func (d *Dir) BeginFounding() error { return d.setFounding(true) }

// EndFounding records that the metadata has arrived. It also makes a removal of the broker's own file durable.
func (d *Dir) EndFounding() error { return d.setFounding(false) }

func (d *Dir) setFounding(founding bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.label
	next.ZooKeeper, next.Founding = true, founding
	return d.writeLabel(next)
}
