{
  global: Kiln*;
  local: *;
};
