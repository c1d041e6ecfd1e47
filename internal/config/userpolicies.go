package config

import "path/filepath"

// UserPolicyDir returns the folder of the user's policies for every workspace. It need not exist.
func (f *Files) UserPolicyDir() string {
	for _, layer := range f.Layers {
		if layer.Name == User {
			return layer.policyDir
		}
	}
	return filepath.Join(UserDir(), defaults().Policies)
}
