"""Every change that mmhand makes to a config, each a plain function."""
