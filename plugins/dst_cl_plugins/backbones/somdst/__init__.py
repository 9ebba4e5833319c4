"""SOM-DST (Kim et al., 2020), the tracker that KPN is built on."""
