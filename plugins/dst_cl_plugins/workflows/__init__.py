"""`run` and `learn`, which drive `dst_cl.Pipeline` as a third party's workflow would."""
