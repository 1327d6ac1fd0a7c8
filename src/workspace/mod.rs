//! The one loader of config, policy, presets and catalog; whether the hook is in force; rendering; the hook's run.
