package server

func (c Config) WarnIfOpen(listening []string) { c.warnIfOpen(listening, true) }
