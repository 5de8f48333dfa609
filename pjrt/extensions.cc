// The extensions for layouts and for shardings.

#include "pjrt/program.h"
#include "pjrt/table.h"

namespace kiln::pjrt {

const Extension* Extensions() {
  static const ExtensionTable<2> kShardings = {
      {sizeof(kShardings), ExtensionType::kShardings, nullptr},
      {Wrap([](Get<Program, TextList>& a) {
         a.out = a.self->compiled->parameter_shardings.list();
       }),
       Wrap([](Get<Program, TextList>& a) {
         a.out = a.self->compiled->result_shardings.list();
       })}};

  using LayoutsArgs = Get<Program, CountedList<const Layout*>>;
  static const Function kDefaultLayout = Wrap([](DefaultLayoutArgs& a) {
    a.layout = new Layout(Shape(ElementType::kPred, a.dims.span()));
  });
  static const ExtensionTable<7> kLayouts = {
      {sizeof(kLayouts), ExtensionType::kLayouts, &kShardings},
      {
          Wrap([](On<Layout>& a) { delete a.self; }),
          Wrap([](Get<Layout, OwnedBytes>& a) { a.out = Lend(a.self->text); }),
          // For a client, a buffer and a topology.
          kDefaultLayout,
          Wrap([](Get<Buffer, Layout*>& a) {
            a.out = new Layout(HostShape(a.self->array->shape()));
          }),
          kDefaultLayout,
          Wrap([](LayoutsArgs& a) {
            a.out = a.self->compiled->result_layouts.list();
          }),
          Wrap([](LayoutsArgs& a) {
            a.out = a.self->compiled->parameter_layouts.list();
          }),
      }};
  return &kLayouts;
}

}  // namespace kiln::pjrt
