"""`mote inspect`: `facts` and `boards` make its JSON, which `text` and `page` show to people."""
