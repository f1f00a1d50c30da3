package shadow

// UnlinkConfig follows Layout for a set-up, and lets it write the config until the next Layout.
// `git submodule init` does so, and so do the installers of hooks.
func (s *Shadow) UnlinkConfig() error {
	top := s.Repos[0].Host
	return s.git.Put("config", s.agentsConfig(top, top.Config))
}
