package settings

// States reports whether somebody has set the setting of that name, which is known only from feature level 2.
func (v Values) States(setting string) bool {
	_, stated := v.Stated.parse()[configOf(setting).Name]
	return stated
}
