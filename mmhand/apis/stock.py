def use_our_data_parts(cfg):
    pass
